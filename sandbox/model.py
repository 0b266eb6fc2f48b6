"""An OpenAI-compatible server whose answers are scripted."""

import asyncio
import inspect
import json
import re
import uuid
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from .clock import Clock, Signal
from .histories import check_history, count_tokens, text_of
from .service import LOST, ApiError, Json, Service

AUDIO_FORMATS = ("flac", "m4a", "mp3", "mp4", "mpeg", "mpga", "oga", "ogg", "wav", "webm")


@dataclass(frozen=True)
class ToolCall:
    name: str
    args: Json
    id: str = ""


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: tuple[ToolCall, ...] = ()


Scripted = str | ToolCall | Reply | Json | Sequence[str | ToolCall]
"""A dict is structured output. A list is one reply with several parts."""


def call(name: str, /, **args: Any) -> ToolCall:
    return ToolCall(name, args)


@dataclass(frozen=True)
class ModelRequest:
    body: Json

    @property
    def messages(self) -> list[Json]:
        return self.body["messages"]

    @property
    def tools(self) -> dict[str, Json]:
        """Their descriptions and parameters, by name."""
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools") or ()}

    @property
    def last(self) -> str:
        """The text of the last message, be it a person's or a tool's."""
        return text_of(self.messages[-1])

    @property
    def after_tool(self) -> bool:
        return self.messages[-1]["role"] == "tool"

    @property
    def text(self) -> str:
        """The text of every message."""
        return "\n".join(map(text_of, self.messages))


class Model(Service):
    api_key = "sk-sandbox"

    def __init__(self, clock: Clock) -> None:
        super().__init__(clock)
        self.respond: Callable[[ModelRequest], Scripted | Awaitable[Scripted]] | None = None
        """Answers once the script has run out."""
        self.transcribe: Callable[[bytes], str] = lambda audio: audio.decode(errors="replace")
        """By default a recording's bytes are its words."""
        self.context_tokens = 128_000
        self.word_seconds = 0.0
        self.names = ["sandbox", "whisper-1"]
        self.replies: deque[Scripted] = deque()
        self.held = 0
        """How many replies `hold` is keeping back."""
        self._hold_after: int | None = None
        self._released = Signal()

    @property
    def api_url(self) -> str:
        return f"{self.origin}/v1"

    @property
    def requests(self) -> list[ModelRequest]:
        return [ModelRequest(call.args) for call in self.calls_to("chat.completions")]

    def script(self, *replies: Scripted) -> None:
        """Queue replies, one for each request to come."""
        self.replies.extend(replies)

    def hold(self, after_words: int = 0) -> None:
        """Keep replies back, after streaming that many words, until `release`."""
        self._hold_after = after_words

    def release(self) -> None:
        self._hold_after = None
        self._released.notify()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/v1/chat/completions", self._completions),
            web.post("/v1/audio/transcriptions", self._transcriptions),
            web.get("/v1/models", self._models),
        ]

    def refusal(self, error: ApiError) -> web.Response:
        kind = {429: "rate_limit_error", 500: "server_error"}.get(error.status, "invalid_request_error")
        body = {"message": error.error, "type": kind, "param": None, "code": error.details.get("code")}
        headers = {"Retry-After": str(error.details["retry_after"])} if error.status == 429 else None
        return web.json_response({"error": body}, status=error.status, headers=headers)

    def _authenticate(self, request: web.Request) -> None:
        if request.headers.get("Authorization") != f"Bearer {self.api_key}":
            raise ApiError("Incorrect API key provided.", 401, code="invalid_api_key")

    async def _models(self, request: web.Request) -> web.StreamResponse:
        async def perform() -> web.Response:
            self._authenticate(request)
            models = [
                {"id": name, "object": "model", "created": 0, "owned_by": "sandbox"} for name in self.names
            ]
            return web.json_response({"object": "list", "data": models})

        return await self.answer(request, "models", {}, perform)

    async def _transcriptions(self, request: web.Request) -> web.StreamResponse:
        form = await request.post()

        async def perform() -> web.Response:
            self._authenticate(request)
            file = form.get("file")
            if not isinstance(file, web.FileField) or file.filename.rpartition(".")[2] not in AUDIO_FORMATS:
                raise ApiError(f"Invalid file format. Supported formats: {list(AUDIO_FORMATS)}")
            text = self.transcribe(file.file.read())
            plain = form.get("response_format") == "text"
            return web.Response(text=text) if plain else web.json_response({"text": text})

        return await self.answer(request, "audio.transcriptions", {"model": form.get("model")}, perform)

    async def _completions(self, request: web.Request) -> web.StreamResponse:
        body = await request.json()
        return await self.answer(request, "chat.completions", body, lambda: self._complete(request, body))

    async def _complete(self, request: web.Request, body: Json) -> web.StreamResponse:
        self._authenticate(request)
        read = check_history(body, self.context_tokens)
        reply = await self._next_reply(ModelRequest(body))
        calls = [_wire_call(call) for call in reply.calls]
        message = {"role": "assistant", "content": reply.text or (None if calls else "")}
        message |= {"tool_calls": calls} if calls else {}
        written = count_tokens(message)
        usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
        head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": int(self.clock()), "model": body["model"]}
        finish = "tool_calls" if calls else "stop"
        if not body.get("stream") or request.get(LOST):
            await self._wait_if_held()
            choice = {"index": 0, "message": message, "finish_reason": finish}
            return web.json_response(
                {**head, "object": "chat.completion", "choices": [choice], "usage": usage}
            )

        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(**fields: Any) -> None:
            chunk = {**head, "object": "chat.completion.chunk", **fields}
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        for words, delta in enumerate(_deltas(reply.text, calls)):
            await send(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
            if self._hold_after is not None and words >= self._hold_after:
                await self._wait_if_held()
            if self.word_seconds:
                await asyncio.sleep(self.word_seconds)
        await self._wait_if_held()
        await send(choices=[{"index": 0, "delta": {}, "finish_reason": finish}])
        if (body.get("stream_options") or {}).get("include_usage"):
            await send(choices=[], usage=usage)
        await response.write_eof(b"data: [DONE]\n\n")
        return response

    async def _wait_if_held(self) -> None:
        self.held += 1
        try:
            while self._hold_after is not None:
                await self._released.wait()
        finally:
            self.held -= 1

    async def _next_reply(self, request: ModelRequest) -> Reply:
        if self.replies:
            return _as_reply(self.replies.popleft())
        if not self.respond:
            raise ApiError(f"The sandbox's model has no reply scripted for: {request.last[:200]}")
        scripted = self.respond(request)
        return _as_reply(await scripted if inspect.isawaitable(scripted) else scripted)


def _as_reply(scripted: Scripted) -> Reply:
    if isinstance(scripted, Reply):
        return scripted
    if isinstance(scripted, dict):
        return Reply(json.dumps(scripted))
    parts = [scripted] if isinstance(scripted, str | ToolCall) else scripted
    return Reply(
        "".join(part for part in parts if isinstance(part, str)),
        tuple(part for part in parts if isinstance(part, ToolCall)),
    )


def _wire_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": json.dumps(call.args)}
    return {"id": call.id or f"call_{uuid.uuid4().hex[:24]}", "type": "function", "function": function}


def _deltas(text: str, calls: list[Json]) -> Iterator[Json]:
    yield {"role": "assistant", "content": ""}
    for word in re.findall(r"\S+\s*|\s+", text):
        yield {"content": word}
    for index, call in enumerate(calls):
        function = call["function"]
        yield {"tool_calls": [{**call, "index": index, "function": {**function, "arguments": ""}}]}
        yield {"tool_calls": [{"index": index, "function": {"arguments": function["arguments"]}}]}
