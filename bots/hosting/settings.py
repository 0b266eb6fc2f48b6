"""How one graph is hosted: `[agent]` in sayso.toml."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from ...approvals.answer_settings import AnswerSettings

Function = Callable[..., Any]


def _whole_chat(address: str) -> str:
    platform, _, chat = address.partition(":")
    if not platform or not chat or ":" in chat:
        raise ValueError(f"{address!r} is not a chat: write it as slack:C0SUPPORT or telegram:-1001234")
    return address


class AgentSettings(BaseModel):
    """A function is given as `"file.py:name"`, as `"package.module:name"` or, in Python, as itself."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    graph: str | None = None
    description: str = ""
    channels: tuple[Annotated[str, AfterValidator(_whole_chat)], ...] = ()
    """Chats whose conversations start with this agent."""
    options: dict[str, Any] = {}
    """Keyword arguments for a graph's factory."""

    input: str | dict[str, Any] | Function | None = None
    """The state key that takes the message's text, a table of state keys and templates such as
    `"{text}"`, or a function of the text. Default: a message added to `messages`."""
    output: str | Function | None = None
    """The state key that holds the answer, or a function of the state. Default: the last AI message."""
    context: str | dict[str, Any] | Function | None = None
    """The graph's context: a table of values and templates such as `"{account}"`, or a function of
    the speaker."""

    answers: AnswerSettings = AnswerSettings()
    """Resume values for every hand-written `interrupt()`."""
    interrupts: dict[str, AnswerSettings] = {}
    """Resume values by the name of a node or tool. They take precedence over `answers`."""
    editable: tuple[str, ...] = ()
    """State keys that Edit may change at a static breakpoint."""
    idempotent: tuple[str, ...] = ()
    """Tools, actions and nodes that may simply run again when their outcome is unknown."""
    pausing_tools: tuple[str, ...] = ()
    """Tools that pause in a way that cannot be seen from outside, so that rules may name them."""
    stream_nodes: tuple[str, ...] = ()
    """Further nodes whose model output is the answer, and is shown as it is written."""
    recursion_limit: int | None = Field(default=None, gt=0)
    """The most steps in one turn. Default: the graph's own limit, else 200."""
