"""Plays the bot's part: hands turns to an agent, commits their outcomes, and can die at any write."""

import asyncio
import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from sayso.approvals.identity import Speaker
from sayso.approvals.pauses import questions_of
from sayso.approvals.question import Decision
from sayso.bots.hosting.agent import load_agent
from sayso.bots.hosting.contract import Replaced, Resume, Say, Turn
from sayso.bots.hosting.settings import AgentSettings

_numbers = itertools.count()


def check_history(messages):
    """What a model's API insists on: each tool call is followed at once by exactly one result."""
    waiting = []
    for message in messages:
        if isinstance(message, ToolMessage):
            waiting.remove(message.tool_call_id)
        else:
            assert not waiting, f"no result for {waiting}"
            waiting = [call["id"] for call in getattr(message, "tool_calls", ())]
    assert not waiting, f"no result for {waiting}"


def obey(messages):
    """Makes the calls that `calls()` wrote into the person's message, then reports their results."""
    last = messages[-1]
    if isinstance(last, ToolMessage):
        results = itertools.takewhile(lambda m: isinstance(m, ToolMessage), reversed(messages))
        return AIMessage("Results: " + "; ".join(sorted(m.text for m in results)))
    if not last.text.startswith("{"):
        return AIMessage(f"You said {last.text}")
    order = json.loads(last.text)
    made = [{"name": name, "args": args, "id": f"call_{n}"} for n, (name, args) in enumerate(order["calls"])]
    return AIMessage(order["text"], tool_calls=made)


def calls(*made, text=""):
    return json.dumps({"text": text, "calls": made})


def refunds(*amounts, text=""):
    return calls(*(("refund", {"amount": amount}) for amount in amounts), text=text)


class Model(BaseChatModel):
    reply: Callable[[list], Any] = obey
    before: Callable[[], Any] | None = None

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self.bind(**kwargs)

    def _answer(self, messages):
        check_history(messages)
        answer = self.reply(messages)
        return AIMessage(answer) if isinstance(answer, str) else answer

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=self._answer(messages))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        answer = self._answer(messages)
        half = len(answer.content) // 2
        usage = {"input_tokens": 3, "output_tokens": 4, "total_tokens": 7}
        yield ChatGenerationChunk(message=AIMessageChunk(answer.content[:half]))
        rest = AIMessageChunk(answer.content[half:], tool_calls=answer.tool_calls, usage_metadata=usage)
        yield ChatGenerationChunk(message=rest)

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        if self.before:
            await self.before()
        for chunk in self._stream(messages):
            yield chunk


class Chat:
    def __init__(self, db):
        self.db = db
        self.thread = f"thread-{next(_numbers)}"
        self.speaker = Speaker("slack:U1", "Dana")
        self.head = None
        self.outbox = {}
        self.previews, self.progress, self.checklists = [], [], []
        self.stop = asyncio.Event()
        self.writes_left = None
        self.crashes = 0
        self.say_seconds = 0
        self.dies_saying = None

    async def host(self, graph, folder=Path(), **settings):
        """Also stands for a deploy or a restart."""
        self.agent = await load_agent("test", AgentSettings(**settings), graph, folder, self.db)
        self.head = None
        return self

    @property
    def heard(self):
        return [getattr(content, "text", content) for content in self.outbox.values()]

    def fence(self, connection):
        if self.writes_left is not None:
            self.writes_left -= 1
            if self.writes_left < 0:
                raise Replaced

    def die(self):
        """Nothing more is written until the turn is repeated."""
        self.writes_left = 0

    async def turn(self, work, **more):
        name = f"turn-{next(_numbers)}"
        while True:
            try:
                return await self._attempt(name, work, more)
            except Replaced:
                self.writes_left = self.head = None
                self.crashes += 1

    async def _attempt(self, name, work, more):
        async def say(said):
            await asyncio.sleep(self.say_seconds)
            if not self.crashes and self.dies_saying == getattr(said.content, "text", ""):
                self.die()
            await self.db.run(self.fence)
            self.outbox.setdefault(said.key, said.content)

        async def checklist(statuses):
            self.checklists.append(statuses)

        hooks = (self.fence, say, self.previews.append, self.progress.append, checklist, self.stop)
        outcome = await self.agent.run(
            Turn(name, self.thread, self.speaker, work, *hooks, head=self.head, **more)
        )
        await self.db.run(lambda connection: (self.fence(connection), outcome.save(connection)))
        for said in outcome.said:
            self.outbox.setdefault(said.key, said.content)
        self.head, self.last = outcome.checkpoint, outcome
        self.stop.clear()
        return outcome

    async def say(self, text):
        return await self.turn(Say(text))

    def questions(self, pause):
        return questions_of(pause)

    def pause_for(self, **args):
        return next(p for p in self.last.pauses if args.items() <= self.questions(p)[0].args.items())

    async def decide(self, pause, *verdicts, note=""):
        """A verdict is "approve", "reject", or a dict of edited or answered values."""
        decisions = tuple(
            Decision("approve", question.args | verdict, edited=question.kind == "approval")
            if isinstance(verdict, dict)
            else Decision(verdict, question.args, note=note)
            for question, verdict in zip(self.questions(pause), verdicts, strict=True)
        )
        return await self.turn(Resume(pause, decisions))

    async def answer(self, *verdicts, note=""):
        (pause,) = self.last.pauses
        return await self.decide(pause, *verdicts, note=note)

    async def history(self):
        return [message["content"] for message in (await self.agent.state(self.thread))["messages"]]


def said_by_person(state):
    return next(m.text for m in reversed(state["messages"]) if isinstance(m, HumanMessage))
