"""Answers a resumed task's chat model calls from the record of its earlier run.

LangChain's own cache is global, is skipped by `stream` and by `cache=False`, and serializes the whole history
for every call. So `BaseChatModel` is wrapped instead. Outside a turn the wrappers only pass calls on.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import cache, wraps
from typing import Any, Protocol

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, message_to_dict, messages_from_dict
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic import BaseModel

from ....approvals.question import Json
from ....approvals.schemas import Shape, map_leaves
from ...text import sendable
from ..ledger import ModelCallRecord
from ..plain import digest, plain

REPLAYED = "sayso_replayed"
"""The key in `generation_info` of a response that cost no tokens."""

_OBJECT_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


@dataclass
class ModelCall:
    """Digests and JSON are computed only if its task pauses, which most never do."""

    messages: Sequence[BaseMessage]
    options: Json
    call_site: str
    responses: list[BaseMessage] = field(default_factory=list)

    def build_record(self) -> ModelCallRecord:
        options = _OBJECT_ADDRESS.sub("", json.dumps(self.options, default=str, skipkeys=True))
        request = digest([(message.type, message.content) for message in self.messages])
        return ModelCallRecord(
            digest(options), request, self.call_site, tuple(map(_serialize, self.responses))
        )


class ModelCallLog:
    """The model calls of one run of one task."""

    def __init__(self, earlier: Sequence[ModelCallRecord]) -> None:
        self.unused = list(earlier)
        self.call_site = ""
        """The key of the operation by which the task's own code last started a runnable."""
        self._calls: list[ModelCall] = []

    def start_call(self, messages: Sequence[BaseMessage], options: Json) -> ModelCall:
        """With `responses` set, if the earlier run made the same request or, failing that, the same call."""
        call = ModelCall(messages, options, self.call_site)
        self._calls.append(call)
        if self.unused:
            request = call.build_record()
            similar = [record for record in self.unused if record.options == request.options]
            equal = [record for record in similar if record.request == request.request]
            for record in (equal or [each for each in similar if each.call_site == call.call_site])[:1]:
                self.unused.remove(record)
                call.responses = messages_from_dict(json.loads(json.dumps(record.responses)))
        return call

    def build_records(self) -> list[ModelCallRecord]:
        return [call.build_record() for call in self._calls if call.responses]


class Listener(Protocol):
    def get_model_call_log(self) -> ModelCallLog | None: ...

    def on_model_call(self) -> Callable[[], None] | None:
        """Before a call that is not replayed. Returns blocking work that must precede the call, if any."""


listener: ContextVar[Listener | None] = ContextVar("sayso_model_listener", default=None)


@cache
def wrap_chat_models() -> None:
    generate, agenerate = BaseChatModel._generate_with_cache, BaseChatModel._agenerate_with_cache
    stream, astream = BaseChatModel.stream, BaseChatModel.astream

    @wraps(generate)
    def generate_recorded(
        self: BaseChatModel, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        if (call := _start_call(messages, options)) is None:
            return generate(self, messages, stop, run_manager, **options)
        if call.responses:
            return _build_result(call)
        if work := _notify_listener():
            work()
        return _record_result(call, generate(self, _make_encodable(messages), stop, run_manager, **options))

    @wraps(agenerate)
    async def agenerate_recorded(
        self: BaseChatModel, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any
    ) -> ChatResult:
        if (call := _start_call(messages, options)) is None:
            return await agenerate(self, messages, stop, run_manager, **options)
        if call.responses:
            return _build_result(call)
        if work := _notify_listener():
            await asyncio.to_thread(work)
        return _record_result(
            call, await agenerate(self, _make_encodable(messages), stop, run_manager, **options)
        )

    @wraps(stream)
    def stream_recorded(self: BaseChatModel, input: Any, config: Any = None, **options: Any) -> Iterator[Any]:
        if (call := _start_stream(self, input, options, is_async=False)) is None:
            yield from stream(self, input, config, **options)
        elif call.responses:
            yield call.responses[0].model_copy()
        else:
            if work := _notify_listener():
                work()
            chunks = []
            with _record_chunks(call, chunks):
                for chunk in stream(self, _make_encodable(call.messages), config, **options):
                    chunks.append(chunk)
                    yield chunk

    @wraps(astream)
    async def astream_recorded(
        self: BaseChatModel, input: Any, config: Any = None, **options: Any
    ) -> AsyncIterator[Any]:
        call = _start_stream(self, input, options, is_async=True)
        if call and call.responses:
            yield call.responses[0].model_copy()
            return
        if call and (work := _notify_listener()):
            await asyncio.to_thread(work)
        chunks = []
        generator: Any = astream(self, _make_encodable(call.messages) if call else input, config, **options)
        with _record_chunks(call, chunks):
            async with aclosing(generator):
                async for chunk in generator:
                    chunks.append(chunk)
                    yield chunk

    for name, wrapper in (
        ("_generate_with_cache", generate_recorded),
        ("_agenerate_with_cache", agenerate_recorded),
        ("stream", stream_recorded),
        ("astream", astream_recorded),
    ):
        setattr(BaseChatModel, name, wrapper)


def _start_call(messages: Sequence[BaseMessage], options: Json) -> ModelCall | None:
    log = current.get_model_call_log() if (current := listener.get()) else None
    return log.start_call(messages, options) if log else None


def _start_stream(model: BaseChatModel, input: Any, options: Json, *, is_async: bool) -> ModelCall | None:
    options = options | {"stream": True}
    # A model that cannot stream calls `invoke`, which is recorded by itself.
    if listener.get() is None or not model._should_stream(async_api=is_async, **options):
        return None
    return _start_call(model._convert_input(input).to_messages(), options | {"as_chunk": True})


def _notify_listener() -> Callable[[], None] | None:
    return current.on_model_call() if (current := listener.get()) else None


@contextmanager
def _record_chunks(call: ModelCall | None, chunks: list[Any]) -> Iterator[None]:
    """Also if the task stops reading early, but not if the model fails."""
    with suppress(GeneratorExit):
        yield
    if call and chunks:
        # Adding a list merges in one pass, where adding chunk by chunk is quadratic.
        call.responses = [chunks[0] + chunks[1:]]


def _build_result(call: ModelCall) -> ChatResult:
    copies = (message.model_copy() for message in call.responses)
    return ChatResult(
        generations=[ChatGeneration(message=each, generation_info={REPLAYED: True}) for each in copies]
    )


def _record_result(call: ModelCall, result: ChatResult) -> ChatResult:
    # The task may change the message that it gets, and would do so again on replay.
    call.responses = [generation.message.model_copy() for generation in result.generations]
    return result


def _serialize(message: BaseMessage) -> Json:
    extras = dict(message.additional_kwargs)
    if isinstance(extras.get("parsed"), BaseModel):
        # Structured output is parsed again from what the model wrote, so that validators apply once.
        with suppress(ValueError):
            extras["parsed"] = json.loads(message.text)
    return plain(message_to_dict(message.model_copy(update={"additional_kwargs": plain(extras)})))


def _make_encodable(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """Replace lone surrogates, which no client can send, in the last AI message and those after it.

    Earlier messages have been through a checkpoint or an earlier call.
    """
    result = list(messages)
    for index in reversed(range(len(result))):
        message = result[index]
        fields = {
            name: getattr(message, name) for name in ("content", "tool_calls") if hasattr(message, name)
        }
        valid = map_leaves(
            Shape.of(None), fields, lambda _, leaf: sendable(leaf) if isinstance(leaf, str) else leaf
        )
        if valid != fields:
            result[index] = message.model_copy(update=valid)
        if isinstance(message, AIMessage):
            break
    return result
