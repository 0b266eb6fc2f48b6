"""One task for each of a ToolNode's parallel calls.

LangGraph saves results and answers by task. Calls that share one run again when a sibling pauses,
and take each other's answers.
"""

import asyncio
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.config import get_config
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime, get_runtime

from .handoffs import Handoffs, is_handoff_command
from .internals import CONFIG_KEY_CALL, call_as_task
from .trace import ONE_CALL

Result = list[Any]
"""Messages and commands."""

call_hook: ContextVar[Callable[[str, ToolCall], tuple[str, str]] | None] = ContextVar(
    "sayso_call_hook", default=None
)
"""Given a call and its task: the text that stands in for its result, if it must not run, and a notice to
put before its result. Set only in a turn; elsewhere a ToolNode works as it always does."""

handoffs: ContextVar[Handoffs] = ContextVar("sayso_handoffs")
"""Set along with `call_hook`."""

HANDOFF_POLL_SECONDS = 0.01


def separate_calls(node: ToolNode) -> None:
    """In place, since a subgraph that is called from a function cannot be swapped for a copy."""
    if not isinstance(getattr(node.afunc, "__self__", None), _SeparateCalls):
        separate = _SeparateCalls(node)
        node.func, node.afunc = separate.run, separate.arun


class _SeparateCalls:
    def __init__(self, node: ToolNode) -> None:
        self._node = node

    async def arun(self, input: Any, config: RunnableConfig, runtime: Runtime) -> Any:
        node = self._node
        calls, form = node._parse_input(input)
        if not call_hook.get() or (len(calls) > 1 and not _can_start_tasks(config)):
            return await node._afunc(input, config, runtime)
        if len(calls) == 1:
            result = await self._arun_call(calls[0], input, config, runtime)
            while _waits_for_siblings(result, config):  # noqa: ASYNC110 (siblings may be in other threads)
                await asyncio.sleep(HANDOFF_POLL_SECONDS)
            return self._combine([result], form, config)

        def start(call: ToolCall) -> Any:
            async def run() -> Result:
                try:
                    return await self._arun_call(
                        call, self._alone(call, input, config), get_config(), get_runtime()
                    )
                except ParentCommand as handoff:
                    return [replace(handoff.args[0], graph=None)]

            run.__name__ = ONE_CALL
            return call_as_task(run)

        return self._combine(await asyncio.gather(*map(start, calls), return_exceptions=True), form, config)

    def run(self, input: Any, config: RunnableConfig, runtime: Runtime) -> Any:
        node = self._node
        calls, form = node._parse_input(input)
        if not call_hook.get() or (len(calls) > 1 and (_running_loop() or not _is_in_task(config))):
            return node._func(input, config, runtime)
        if len(calls) == 1:
            result = self._run_call(calls[0], input, config, runtime)
            while not _running_loop() and _waits_for_siblings(result, config):
                time.sleep(HANDOFF_POLL_SECONDS)
            return self._combine([result], form, config)

        def start(call: ToolCall) -> Any:
            def run() -> Result:
                try:
                    return self._run_call(call, self._alone(call, input, config), get_config(), get_runtime())
                except ParentCommand as handoff:
                    return [replace(handoff.args[0], graph=None)]

            run.__name__ = ONE_CALL
            return call_as_task(run)

        futures = [start(call) for call in calls]
        return self._combine([future.exception() or future.result() for future in futures], form, config)

    async def _arun_call(
        self, call: ToolCall, input: Any, config: RunnableConfig, runtime: Runtime
    ) -> Result:
        refusal, notice = _ask_hook(call, config)
        return refusal or self._result(await self._node._afunc(input, config, runtime), notice)

    def _run_call(self, call: ToolCall, input: Any, config: RunnableConfig, runtime: Runtime) -> Result:
        refusal, notice = _ask_hook(call, config)
        return refusal or self._result(self._node._func(input, config, runtime), notice)

    def _alone(self, call: ToolCall, input: Any, config: RunnableConfig) -> dict[str, Any]:
        state = self._node._extract_state(input, config)
        return {"__type": "tool_call_with_context", "tool_call": call, "state": state}

    def _result(self, output: Any, notice: str) -> Result:
        if isinstance(output, dict):
            output = output[self._node._messages_key]
        if isinstance(output, list):
            return [item for each in output for item in self._result(each, notice)]
        return [_with_notice(output, notice) if notice and isinstance(output, ToolMessage) else output]

    def _combine(self, results: list[Any], form: Any, config: RunnableConfig) -> Any:
        errors = [result for result in results if isinstance(result, BaseException)]
        if errors:
            raise next((error for error in errors if not isinstance(error, GraphBubbleUp)), errors[0])
        items = [item for result in results for item in result]
        if any(map(is_handoff_command, items)):
            items = handoffs.get().add_sibling_results(items, _get_namespace(config))
        return self._node._combine_tool_outputs(items, form)


def _waits_for_siblings(result: Result, config: RunnableConfig) -> bool:
    return any(map(is_handoff_command, result)) and handoffs.get().has_running_siblings(
        _get_namespace(config)
    )


def _get_namespace(config: RunnableConfig) -> str:
    return config.get("metadata", {}).get("langgraph_checkpoint_ns", "")


def _ask_hook(call: ToolCall, config: RunnableConfig) -> tuple[Result, str]:
    hook = call_hook.get()
    namespace = _get_namespace(config)
    refusal, notice = hook(namespace, call) if hook and namespace else ("", "")
    if not refusal:
        return [], notice
    return [ToolMessage(refusal, tool_call_id=call["id"], name=call["name"], status="error")], notice


def _with_notice(message: ToolMessage, notice: str) -> ToolMessage:
    old = message.content
    content = f"{notice}\n\n{old}" if isinstance(old, str) else [{"type": "text", "text": notice}, *old]
    return message.model_copy(update={"content": content})


def _is_in_task(config: RunnableConfig) -> bool:
    return CONFIG_KEY_CALL in config.get("configurable", {})


def _can_start_tasks(config: RunnableConfig) -> bool:
    start = config.get("configurable", {}).get(CONFIG_KEY_CALL)
    return start is not None and start.keywords.get("loop") is _running_loop()


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
