"""Who is speaking. The bot supplies this beside the messages, where no model can forge it."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime

Account = str
"""One person on one platform: `slack:U02DANA` or `telegram:5150`."""


@dataclass(frozen=True)
class Speaker:
    account: Account
    name: str = ""
    """Chosen by the person, so fit for a greeting and not for a permission."""
    other_accounts: tuple[Account, ...] = ()
    """The same person's further accounts, from `[people]`."""
    alias: str = ""
    """The person's name in `[people]`."""
    locale: str = "en"
    private: bool = True
    """Whether nobody else reads this conversation."""
    trusted: bool = True
    """False for someone admitted only by `"everyone"`."""
    now: datetime = field(default_factory=lambda: datetime.now(UTC))
    last_spoke: datetime | None = None
    """When the conversation's previous turn took place."""

    @property
    def person(self) -> str:
        """The same for all of one person's accounts."""
        return self.alias or self.account

    @property
    def store_namespace(self) -> tuple[str, ...]:
        """Where a graph keeps what it knows of this person. `forget` erases everything below it."""
        return ("people", self.person.replace(".", "_"))


_speaker: ContextVar[Speaker | None] = ContextVar("sayso_speaker", default=None)


def speaker() -> Speaker | None:
    """The person whose turn is running: after a pause still the requester. None outside a bot."""
    return _speaker.get()


@contextmanager
def speaking_as(who: Speaker) -> Iterator[None]:
    """Run a graph on someone's behalf, as the bot does."""
    token = _speaker.set(who)
    try:
        yield
    finally:
        _speaker.reset(token)
