"""What reaches the chat while a graph runs."""

import asyncio
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from typing import Any
from uuid import UUID

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.constants import TAG_NOSTREAM
from langgraph.types import Command

from ...adapters.content import File, Markdown
from ...approvals.language import _
from ...approvals.question import Json
from .answers import Opening, accompanying, strip_reasoning
from .contract import Said, Turn
from .plain import as_message, digest, messages_in
from .shape import Shape
from .trace import Place, Task, ToolRun

ANSWER_TAG = "sayso:answer"
PROGRESS_KEYS = ("message", "text", "status", "progress", "msg", "content", "description")


class Speech:
    """Callbacks call it from any thread. The turn hears from it on the event loop, in order."""

    def __init__(self, turn: Turn, shape: Shape, stream_nodes: tuple[str, ...], streams_last: bool) -> None:
        self._turn = turn
        self._shape = shape
        self._stream_nodes = stream_nodes
        self._answering = shape.answering if streams_last else frozenset()
        self._loop = asyncio.get_running_loop()
        self._thread = threading.get_ident()
        self._sending: asyncio.Task[None] | None = None
        self._events: Counter[str] = Counter()
        self._tagged: set[Task | None] = set()
        self._with_calls: list[Said] = []
        self._writer: UUID | None = None
        self._text = ""
        self.opening = Opening()
        self.old: frozenset[str] = frozenset()
        self.said: dict[str, Said] = {}
        self.tokens = 0
        self._not_routing: set[str] = set()

    def add(self, things: Iterable[Said]) -> list[Said]:
        """Note them for the outcome, and give those that are new."""
        new = [said for said in things if said.key not in self.said and said.key not in self.old]
        self.said.update((said.key, said) for said in new)
        return new

    def is_label(self, message: BaseMessage) -> bool:
        """Whether it is a router's choice, as opposed to an answer that happens to be the same word."""
        return (
            isinstance(message, AIMessage)
            and not message.tool_calls
            and message.text in self._shape.labels
            and message.text not in self._not_routing
        )

    async def sent(self) -> None:
        if self._sending:
            await asyncio.shield(self._sending)

    def close(self) -> None:
        self._writer = None
        if self._sending:
            self._sending.cancel()

    async def event(self, namespace: tuple[str, ...], event: Any) -> None:
        match event:
            case {"sayso": "tell", "markdown": str(text)}:
                self._say_event(event.get("task", namespace), Markdown(text))
            case {"sayso": "file", "name": str(name), "media_type": str(media_type), "base64": str(data)}:
                self._say_event(event.get("task", namespace), File(name, media_type, data))
            case {"sayso": "checklist", "statuses": dict(statuses)}:
                self._queue(lambda: self._turn.on_checklist(statuses))
            case str():
                self._turn.on_progress(event)
            case dict():
                if line := next((event[k] for k in PROGRESS_KEYS if isinstance(event.get(k), str)), ""):
                    self._turn.on_progress(line)
        if self._sending:
            # A failure to send is raised after the run: here it would cancel a tool.
            await asyncio.wait([self._sending])

    def task_ended(self, task: Task, output: Any) -> None:
        if task.within or not (task.path[:-1] in self._shape.main or task in self._tagged):
            return
        is_commands = isinstance(output, list) and output and isinstance(output[0], Command)
        for update in output if is_commands else [output]:
            messages = messages_in(update.update if isinstance(update, Command) else update)
            if isinstance(last := next(map(as_message, messages[-1:]), None), AIMessage):
                if task.path[-1] not in self._shape.labels.routers:
                    self._not_routing.add(last.text)
                # Held until a tool starts, since middleware may yet rewrite it.
                self._with_calls = accompanying(self.opening, last)

    def tool_started(self, tool: ToolRun, is_outermost: bool) -> None:
        if is_outermost:
            things, self._with_calls = self._with_calls, []
            self._on_loop(self._say, things)
        self._on_loop(self._turn.on_progress, _("Using {tool}").format(tool=tool.name))

    def model_started(self, run: UUID, place: Place, tags: list[str], request: Json) -> None:
        if place.task is None or place.tool or TAG_NOSTREAM in tags or self._writer:
            return
        if ANSWER_TAG in tags:
            self._tagged.add(place.task)
        elif _is_structured(request) or not self._writes_answer(place.task):
            return
        self._writer, self._text = run, ""

    def model_wrote(self, run: UUID, text: str) -> None:
        if run == self._writer:
            self._text += text
            if visible_text := strip_reasoning(self._text):
                self._on_loop(self._turn.on_text, visible_text)

    def model_ended(self, run: UUID, tokens: int) -> None:
        self.tokens += tokens
        if run == self._writer:
            self._writer = None

    def _writes_answer(self, task: Task) -> bool:
        return task.path in self._answering or task.path[-1] in self._stream_nodes

    def _say_event(self, task: object, content: Markdown | File) -> None:
        what = digest(self.opening.turn, task, vars(content))
        self._events[what] += 1
        self._say([Said(digest(what, self._events[what]), content)])

    def _say(self, things: list[Said]) -> None:
        for said in self.add(things):
            self._queue(lambda said=said: self._turn.say(said))

    def _queue(self, send: Callable[[], Awaitable[None]]) -> None:
        async def after(earlier: asyncio.Task[None] | None) -> None:
            if earlier:
                await earlier
            await send()

        self._sending = asyncio.create_task(after(self._sending))

    def _on_loop(self, function: Callable[[Any], None], value: Any) -> None:
        if threading.get_ident() == self._thread:
            function(value)
        else:
            self._loop.call_soon_threadsafe(function, value)


def _is_structured(request: Json) -> bool:
    return bool(
        request.get("response_format")
        or request.get("ls_structured_output_format")
        or request.get("tool_choice") not in (None, "auto", "none")
    )
