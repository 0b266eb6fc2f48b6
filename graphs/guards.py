"""The checks before and after each model call.

Steps and failures are counted from the turn's own messages, so a pause or a restart cannot reset them.
"""

import logging
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any, cast

from langchain.agents.middleware import AgentMiddleware, ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.exceptions import ModelInvalidRequestError
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage, HumanMessage
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from . import stops
from .budget import Budget
from .history import fitted, rounds, size, this_turn, without_files
from .models import is_overflow
from .options import Options
from .state import SpecialistState, Stop, note_of, noted

logger = logging.getLogger(__name__)

CallModel = Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]

LEAST_ROOM = 250
"""Tokens. A conversation cut below this is not worth answering."""
TRY_AGAIN = HumanMessage("Your reply was empty or malformed. Answer in text, or call a tool with valid JSON.")
_CALL_AS_TEXT = re.compile(r'\s*(<tool_call>|\[?\{\s*"name":\s*"[\w-]+",\s*"(arguments|parameters)":)')
"""A small model's attempt at a tool call, which its server did not recognize."""


@dataclass
class _Meter:
    spent: int


@dataclass(eq=False)
class Guards(AgentMiddleware[SpecialistState, Any, Any]):
    options: Options
    budget: Budget
    cheap_model: BaseChatModel
    may_ask_for_human: bool = field(kw_only=True)

    state_schema = SpecialistState

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: CallModel
    ) -> ExtendedModelResponse[Any]:
        state = cast(SpecialistState, request.state)
        before = state.get("tokens", 0)
        meter = _Meter(before)
        outcome = await self._step(request, handler, meter)
        if not isinstance(outcome, AIMessage):
            logger.info("A guard ended the work: %s", outcome["text"], extra={"action": "guard_stopped"})
            outcome = stops.announce(outcome, may_ask_for_human=self.may_ask_for_human)
        update: dict[str, Any] = {}
        if branch := state.get("branch"):
            # After the call and into the state, so that a step that asked to go on asks again when resumed.
            beside = await self.budget.compare(request.runtime, branch, meter.spent)
            meter.spent += beside - branch["beside"]
            update["branch"] = {**branch, "beside": beside}
        # Several branches may each have renewed the budget, which is still only one.
        update["tokens"] = max(meter.spent, 0) - before
        return ExtendedModelResponse(ModelResponse([outcome]), Command(update=update))

    async def _step(self, request: ModelRequest[Any], handler: CallModel, meter: _Meter) -> AIMessage | Stop:
        messages = request.state["messages"]
        earlier = rounds(this_turn(messages))
        notes = [note_of(result) for _call, result in earlier[-1]] if earlier else []
        meter.spent += sum(note.get("tokens", 0) for note in notes)
        for note in notes:
            if "stop" in note:
                return note["stop"]
            if "closing" in note:
                return AIMessage(note["closing"], response_metadata=noted(note.copy()))
        answers = dict.fromkeys(note.get("answer", "") for note in notes)
        if answers and "" not in answers:
            return AIMessage("\n\n".join(answers))

        failures = sum(any(result.status == "error" for _call, result in each) for each in earlier)
        if failures >= self.options.max_failures:
            return stops.too_many_failures(failures)
        if len(earlier) >= self.options.max_steps:
            return stops.too_many_steps(len(earlier))
        if await self.budget.is_capped(request.runtime.store):
            return stops.daily_cap_reached()
        if self.budget.is_spent(meter.spent):
            if not self.budget.ask_to_renew():
                return stops.budget_spent()
            meter.spent = 0
        if self.budget.is_low(meter.spent):
            request = request.override(model=self.cheap_model)

        try:
            reply = await self._usable_reply(request, handler, meter, self.options.max_failures - failures)
        except GraphBubbleUp:
            raise
        except Exception as error:
            logger.warning("The model failed", exc_info=error, extra={"action": "model_failed"})
            return stops.model_failed(error)
        if reply is None:
            return stops.too_many_failures(self.options.max_failures)
        return stops.repetition(reply.tool_calls, messages) or _with_distinct_call_ids(reply)

    async def _usable_reply(
        self, request: ModelRequest[Any], handler: CallModel, meter: _Meter, attempts: int
    ) -> AIMessage | None:
        """Unusable replies stay out of the history, where they would teach the model to repeat them."""
        messages = request.messages
        for _attempt in range(attempts):
            sent, reply = await self._call(request.override(messages=messages), handler)
            meter.spent += await self.budget.charge(request.runtime.store, sent, reply)
            if _is_usable(reply):
                return reply
            messages = [*request.messages, TRY_AGAIN]
        return None

    async def _call(
        self, request: ModelRequest[Any], handler: CallModel
    ) -> tuple[list[AnyMessage], AIMessage]:
        try:
            return await self._call_within_context(request, handler)
        except Exception as error:
            # A file that the model refuses stays in the history, where it would fail every later turn.
            plain = without_files(request.messages)
            if plain == request.messages or not (
                is_overflow(error) or isinstance(error, ModelInvalidRequestError)
            ):
                raise
            return await self._call_within_context(request.override(messages=plain), handler)

    async def _call_within_context(
        self, request: ModelRequest[Any], handler: CallModel
    ) -> tuple[list[AnyMessage], AIMessage]:
        system: list[AnyMessage] = [request.system_message] if request.system_message else []
        # A quarter is left for the tools' definitions and the answer.
        room = self.options.context_tokens * 3 // 4 - sum(map(size, system))
        while True:
            messages = fitted(request.messages, max(room, LEAST_ROOM))
            try:
                response = await handler(request.override(messages=messages))
                return [*system, *messages], cast(AIMessage, response.result[-1])
            except Exception as error:
                room = min(room, sum(map(size, messages))) // 2
                if not is_overflow(error) or room < LEAST_ROOM:
                    raise


def _is_usable(reply: AIMessage) -> bool:
    if reply.invalid_tool_calls:
        return False
    if reply.tool_calls:
        # LangChain completes streamed JSON that was cut off, which would turn an amount of 900 into 9.
        return reply.response_metadata.get("finish_reason") != "length"
    return bool(reply.text.strip()) and not _CALL_AS_TEXT.match(reply.text)


def _with_distinct_call_ids(reply: AIMessage) -> AIMessage:
    ids = [call["id"] for call in reply.tool_calls]
    if all(ids) and len(set(ids)) == len(ids):
        return reply
    return reply.model_copy(
        update={"tool_calls": [{**call, "id": stops.new_call_id()} for call in reply.tool_calls]}
    )
