"""What is said when a turn ends."""

from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.checkpoint.base import CheckpointTuple

from ...adapters.content import Markdown
from ...approvals.pauses import edit_notice, questions_of, tells_of_edits
from . import notes
from .answers import accompanying, is_handoff, last_answer, last_plain_text, last_report, since, value_answer
from .branches import LastWord, last_words
from .contract import Said
from .history import unsaved_messages
from .ledger import Waiting
from .mapping import call
from .plain import messages_in, read_key
from .scene import Scene
from .speech import Speech


class Reply:
    def __init__(self, scene: Scene, speech: Speech) -> None:
        self._scene = scene
        self._speech = speech

    def version_in(self, saved: CheckpointTuple | None) -> str:
        versions = saved.checkpoint["channel_versions"] if saved else {}
        return str(versions.get(self._scene.mapping.answer_channel, ""))

    async def say_answer(self, state: Any) -> None:
        messages = self._own(messages_in(state))
        self._say_accompanying(messages)
        output = self._scene.mapping.output
        if callable(output):
            self._speech.add(value_answer(await call(output, state), self._scene.turn.id))
        else:
            self._speech.add(await self._answer(state, messages))

    async def say_unfinished(self, fresh: list[Waiting]) -> None:
        """What led up to a question is shown. What waits for an approval may be the very thing to approve."""
        state, messages = await self._unfinished()
        self._say_accompanying(messages)
        ledger = self._scene.ledger
        if not fresh or not messages:
            return
        kinds = {question.kind for each in ledger.waiting for question in questions_of(each.pause)}
        preceding = await self._answer(state, messages, from_messages=True)
        if kinds.isdisjoint(("approval", "plan")):
            self._speech.add(preceding)
            return
        # "Is this plan right?" says nothing by itself, so its card has the message.
        unsaid = (said.content for said in preceding if said.key not in self._speech.old)
        text = "\n\n".join(content.text for content in unsaid if isinstance(content, Markdown))
        for index, waiting in enumerate(ledger.waiting):
            pause = waiting.pause
            if (
                waiting in fresh
                and pause.resume_values
                and isinstance(pause.value, str)
                and text not in pause.value
            ):
                ledger.waiting[index] = replace(waiting, pause=replace(pause, preceding_message=text))

    async def withhold_draft(self, rejected: Waiting) -> None:
        """After a rejection, an answer is only what is written from then on, or on another branch."""
        scene, ledger = self._scene, self._scene.ledger
        if scene.is_functional or callable(scene.mapping.output):
            return
        state, messages = await self._unfinished()
        words = await last_words(scene, messages, self._is_speech)
        tasks = {spot.task_id for spot in rejected.spots}
        # A breakpoint holds every branch.
        elsewhere = [word for word in words if rejected.gate != "breakpoint" and word.tasks.isdisjoint(tasks)]
        kept = self._contents(elsewhere)
        drafts = (*self._contents(words), *await self._answer(state, messages))
        ledger.said += dict.fromkeys(said.key for said in drafts if said not in kept)
        self._speech.old = frozenset(ledger.said)

    def untold(self, state: Any) -> list[str]:
        """Edits and rejections that the agent has not heard of. LangChain's middleware reports its own."""
        answers = [a for a in self._scene.ledger.answers if not tells_of_edits(a.waiting.pause)]
        if not answers or self._scene.is_functional or not (messages := messages_in(state)):
            return []
        news = [notes.rejection(answer) for answer in answers if answer.state == "skipped"]
        news += filter(None, (edit_notice(*word) for answer in answers for word in answer.decided("approve")))
        heard = [
            message.text
            for message in (*self._own(messages), *messages[-len(news) :])
            if isinstance(message, BaseMessage)
        ]
        return [line for line in news if not any(line in text for text in heard)]

    async def _unfinished(self) -> tuple[Any, list[BaseMessage]]:
        if self._scene.is_functional:
            return None, []
        state, more = await unsaved_messages(self._scene.shape.root, self._scene.steps)
        return state, self._own([*messages_in(state), *more])

    def _own(self, messages: list[Any]) -> list[BaseMessage]:
        return since(self._speech.opening, messages, any_person=not self._scene.mapping.sends_messages)

    def _say_accompanying(self, messages: list[BaseMessage]) -> None:
        self._speech.add(said for each in messages for said in accompanying(self._speech.opening, each))

    def _is_speech(self, message: BaseMessage) -> bool:
        if isinstance(message, ToolMessage):
            return message.name in self._scene.shape.direct_tools
        return (
            isinstance(message, AIMessage) and not is_handoff(message) and not self._speech.is_label(message)
        )

    def _contents(self, words: list[LastWord]) -> list[Said]:
        opening, direct = self._speech.opening, self._scene.shape.direct_tools
        return [said for word in words for said in last_answer(opening, [word.message], direct)]

    async def _answer(
        self, state: Any, messages: list[BaseMessage], *, from_messages: bool = False
    ) -> list[Said]:
        scene, opening = self._scene, self._speech.opening
        key = None if from_messages else scene.mapping.output
        if isinstance(key, str) and key != "messages":
            version = self.version_in(await scene.steps.latest())
            return (
                []
                if version == opening.version
                else value_answer(read_key(state, key), opening.turn, version)
            )
        if scene.is_functional and not messages_in(state):
            return value_answer(state, opening.turn)
        if (
            not scene.mapping.sends_messages
            and scene.mapping.answer_channel == "messages"
            and self.version_in(await scene.steps.latest()) == opening.version
        ):
            return []
        labels = [message for message in messages if self._speech.is_label(message)]
        messages = [message for message in messages if not self._speech.is_label(message)]
        structured = read_key(state, "structured_response") if messages else None
        words = await last_words(scene, messages, self._is_speech)
        parallel = self._contents([word for word in words if not word.is_in_transit])
        last = last_answer(opening, messages, scene.shape.direct_tools)
        return (
            [*(said for said in parallel if said not in last), *last]
            or value_answer(structured, opening.turn)
            or last_report(opening, messages, scene.shape.root.nodes)
            or last_plain_text(opening, messages_in(state))
            # A route's name is the answer after all, if a turn ends with no other.
            or last_answer(opening, [] if from_messages else labels, frozenset())
        )
