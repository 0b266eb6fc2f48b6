"""All that the checker is given: what people did and saw, and what tools did."""

import re
from dataclasses import dataclass, field

_ORDER = re.compile(r"\bo\d+[a-z]\b")
_AMOUNT = re.compile(r"amount\W+(\d+)", re.IGNORECASE)
_ANSWER = re.compile(r"Answer (\w+) to (.*)END", re.DOTALL)


@dataclass(frozen=True)
class Shown:
    """A message from the bot, at one moment."""

    address: str
    id: str
    text: str
    labels: tuple[str, ...] = ()

    @classmethod
    def of(cls, message):
        return cls(message.place.address, message.id, message.text.strip(), tuple(message.labels))

    @property
    def state(self):
        """What a card's title says. Empty for other messages."""
        title, colon, _rest = self.text.partition("\n")[0].partition(":")
        is_other = self.text.startswith(("Answer", "I am still waiting"))
        return title if colon and self.orders and not is_other else ""

    @property
    def orders(self):
        """Those that it is about, without the ones in a card's quotation of the conversation."""
        return _ORDER.findall(self.text.partition("Asked by")[0])

    @property
    def amount(self):
        return int(_AMOUNT.findall(self.text)[0])

    @property
    def confirms_stop(self):
        """After Stop here, this stands in for the model's answer."""
        return "I have stopped there" in self.text

    @property
    def answer(self):
        """The serial number and the words of a complete answer."""
        found = _ANSWER.fullmatch(self.text)
        return found and (found[1], found[2].split())


@dataclass(frozen=True)
class Said:
    tag: str
    address: str
    acknowledged: bool


@dataclass(frozen=True)
class Pressed:
    account: str
    label: str
    card: Shown
    at: float


@dataclass(frozen=True)
class Order:
    id: str
    tag: str
    approvers: tuple[str, ...]
    quorum: int
    idempotent: bool


@dataclass(frozen=True)
class Effect:
    order: str
    amount: int
    key: str
    at: float


@dataclass
class Evidence:
    said: list[Said] = field(default_factory=list)
    orders: list[Order] = field(default_factory=list)
    presses: list[Pressed] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)
    first_seen: list[Shown] = field(default_factory=list)
    """Every message, as it arrived."""
    screens: list[Shown] = field(default_factory=list)
    """Every message that is there at the end."""
    leaks: list[str] = field(default_factory=list)
