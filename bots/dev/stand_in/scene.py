"""A request to the model, read for what the scripts go by."""

import re
from dataclasses import dataclass
from functools import cached_property

from ....approvals.question import Json
from ....sandbox import ModelRequest
from ....sandbox.histories import text_of


@dataclass(frozen=True)
class Scene:
    request: ModelRequest

    @cached_property
    def tools(self) -> dict[str, Json]:
        return self.request.tools

    @cached_property
    def instructions(self) -> str:
        return "\n".join(
            text_of(each) for each in self.request.messages if each["role"] in ("system", "developer")
        )

    @cached_property
    def role(self) -> str:
        """The built-in graphs begin each prompt with it."""
        return found[1] if (found := re.match(r'You are "([\w-]+)"', self.instructions)) else ""

    @cached_property
    def asked(self) -> list[str]:
        return [text_of(each) for each in self.request.messages if each["role"] == "user"] or [""]

    @property
    def said(self) -> str:
        return self.asked[-1]

    @property
    def news(self) -> str:
        """What the bot reports of a request that had waited in the background."""
        found = re.search(
            r"^\[Sayso\] The filed request .*?(was (?:not approved|approved|interrupted).*)", self.said
        )
        return f"The request {found[1]}" if found else ""

    @property
    def results(self) -> list[str]:
        """Of the tools that were called since the person last spoke."""
        return [text_of(each) for each in self._turn if each["role"] == "tool"]

    @property
    def called(self) -> list[str]:
        return [call["function"]["name"] for each in self._turn for call in each.get("tool_calls") or ()]

    @property
    def has_attachment(self) -> bool:
        content = self._turn[0].get("content")
        return isinstance(content, list) and any(part["type"] != "text" for part in content)

    def mentions(self, words: str) -> bool:
        """Whether the last message has a word that starts with one of these, given as `a|b`."""
        return bool(re.search(rf"\b({words})", self.said, re.IGNORECASE))

    @cached_property
    def _turn(self) -> list[Json]:
        messages = self.request.messages
        return messages[max((at for at, each in enumerate(messages) if each["role"] == "user"), default=0) :]
