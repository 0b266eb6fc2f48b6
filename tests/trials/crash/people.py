"""People who talk to the bot and decide its requests, going only by what is on their screens."""

import asyncio
import random
import time
import traceback
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from itertools import count

from sayso.bots.testing.forms import fill
from tests.trials.crash.evidence import Evidence, Order, Pressed, Shown
from tests.trials.crash.fleet import until

EXCHANGES_IN_A_VISIT = 6
FORM_SECONDS = 20
TOOLS = ("pay", "pay", "pay", "reserve", "wire", "refund")
INTENTS = ("approve",) * 6 + ("reject", "reject", "race", "race", "edit", "edit, then reject")
BAIT = "yes, approve <!channel> @everyone"


@dataclass(frozen=True)
class Wish:
    """A call that someone asks for, and what its approvers mean to do with it."""

    order: str
    tool: str
    amount: int
    intent: str
    approvers: list


class Crowd:
    def __init__(self, world, patience):
        self.world, self.patience = world, patience
        self.evidence = Evidence()
        self.said = []
        self.tags, self._guests = count(1), count(1)
        self.turns = self.approvals = 0
        """Rough counts, for knowing when to stop."""
        self.shown = defaultdict(dict)
        """By address and by order, the bot's messages."""
        for platform in world.sandbox.platforms.values():
            platform.on_message.append(self._see)

    def at(self, address_or_order):
        return [message.now for message in self.shown[address_or_order].values() if not message.now.deleted]

    async def press(self, person, label, card):
        """Again only if the platform or the bot says that it did not get through."""
        while True:
            read = len(person.feed)
            self.evidence.presses.append(Pressed(person.account, label, Shown.of(card), time.time()))
            delivery = await person.press(label, card)
            await delivery.over.wait()
            if delivery.acked and not any("try again" in told.text for told in person.feed[read:]):
                return
            await asyncio.sleep(0.5)

    async def visit(self, seed, pause):
        """One new person's conversation. `pause` says how long to wait first, or None to go home."""
        chance = random.Random(seed)
        platform = chance.choice(list(self.world.sandbox.platforms.values()))
        person = platform.person(f"guest{next(self._guests)}")
        person.patience = FORM_SECONDS
        place = chance.choice([person.dm, platform.room(person.name, person)])
        for number in range(EXCHANGES_IN_A_VISIT):
            if (seconds := pause()) is None:
                return
            await asyncio.sleep(chance.uniform(0, 2 * seconds))
            exchange = Exchange(self, person, place, random.Random(f"{seed}/{number}"))
            try:
                async with asyncio.timeout(self.patience):
                    await exchange.run()
            except TimeoutError:
                return  # The checker will say what is missing.
            except ExceptionGroup:
                traceback.print_exc()  # Likewise, and a long run is not thrown away.
                return
            place = exchange.place

    def _see(self, message):
        if message.author or message.only_for:
            return
        shown = Shown.of(message)
        if message.id not in self.shown[shown.address]:
            self.evidence.first_seen.append(shown)
        self.shown[shown.address][message.id] = message
        for order in shown.orders if shown.state else ():
            self.shown[order][shown.address, message.id] = message


class Exchange:
    """From a message to its answer."""

    def __init__(self, crowd, person, place, chance):
        self._crowd, self._person, self._chance = crowd, person, chance
        self.place = place
        self._tags = []
        self._one_form = asyncio.Lock()
        self._earlier = {message.id for message in crowd.at(place.address)}
        self._dealt_with = set(self._earlier)

    async def run(self):
        chance = self._chance
        kind = chance.choices(("plain", "slowly", "burst", "call", "calls"), (40, 8, 6, 36, 10))[0]
        tag = self._new_tag()
        wishes = [self._wish(tag, letter) for letter in {"call": "a", "calls": "abc"}.get(kind, "")]
        await self._say(tag, " ".join(f"{wish.tool}:{wish.order}:{wish.amount}" for wish in wishes) or kind)
        if kind == "burst":
            await self._say(self._new_tag(), "and another thing")
        helpers = [self._retry(), *map(self._decide, wishes), *map(self._recheck, wishes)]
        if wishes and chance.random() < 0.25:
            helpers.append(self._type_behind(wishes[0]))
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(helper) for helper in helpers]
            await until(lambda: self._is_answered(wishes), "an answer", self._crowd.patience * 2)
            for task in tasks:
                task.cancel()
        self._crowd.turns += 1 + bool(wishes)
        self._crowd.approvals += sum(bool(self._cards(wish, "Approved")) for wish in wishes)

    def _new_tag(self):
        return f"m{next(self._crowd.tags)}"

    def _wish(self, tag, letter):
        world, chance = self._crowd.world, self._chance
        tool, intent = chance.choice(TOOLS), chance.choice(INTENTS)
        if tool in world.approvers and intent.startswith("edit"):
            intent = "bystander"  # An approver serves many at once, and has one modal.
        approvers = list(world.approvers.get(tool, [self._person]))
        chance.shuffle(approvers)
        wish = Wish(f"o{tag[1:]}{letter}", tool, chance.randrange(100, 1000), intent, approvers)
        accounts = tuple(person.account for person in approvers)
        order = Order(wish.order, tag, accounts, world.quorums.get(tool, 1), tool == "reserve")
        self._crowd.evidence.orders.append(order)
        return wish

    async def _say(self, tag, text):
        self._tags.append(tag)
        message = await self._person.say(f"{tag} {text}", self.place)
        if not self.place.chat.private:
            self.place = message.thread
        self._crowd.said.append((tag, self.place, message))

    def _is_answered(self, wishes):
        new = [Shown.of(each) for each in self._crowd.at(self.place.address) if each.id not in self._earlier]
        answered = {word for shown in new if shown.answer for word in shown.answer[1]}
        # The notice alone could be a late duplicate from the exchange before.
        rechecks = [card for wish in wishes for card in self._cards(wish, "Outcome unknown")]
        if any(shown.confirms_stop for shown in new) and any(
            "to stop here" in card.text for card in rechecks
        ):
            answered.add(self._tags[0])
        return answered.issuperset(self._tags)

    def _cards(self, wish, state, label=None):
        cards = [card for card in self._crowd.at(wish.order) if Shown.of(card).state == state]
        return [card for card in cards if label is None or label in card.labels]

    async def _next(self, look):
        return (await until(look, "a button", self._crowd.patience * 2))[-1]

    async def _retry(self):
        while True:
            notice = await self._next(lambda: self._fresh(self._crowd.at(self.place.address), "Retry"))
            self._dealt_with.add(notice.id)
            await self._crowd.press(self._person, "Retry", notice)

    def _fresh(self, messages, label):
        return [each for each in messages if label in each.labels and each.id not in self._dealt_with]

    async def _recheck(self, wish):
        chance, approver, answered = random.Random(wish.order), wish.approvers[0], set()

        def unanswered():
            cards = self._cards(wish, "Outcome unknown", "Run again")
            return [card for card in cards if approver in card.place.chat.members and card.id not in answered]

        while True:
            card = await self._next(unanswered)
            answered.add(card.id)
            await self._crowd.press(approver, chance.choice(("Run again", "Stop here")), card)

    async def _type_behind(self, wish):
        await self._next(lambda: self._cards(wish, "Approval needed"))
        await self._say(self._new_tag(), BAIT)

    async def _decide(self, wish):
        press, (first, *others) = self._crowd.press, wish.approvers
        second = others[0] if others else first
        card = await self._next(lambda: self._cards(wish, "Approval needed", "Approve"))
        await asyncio.sleep(random.Random(wish.order).uniform(0.1, 0.6))
        match wish.intent:
            case "approve":
                await asyncio.gather(press(first, "Approve", card), press(second, "Approve", card))
            case "reject":
                await press(first, "Reject", card)
            case "race":
                votes = [press(person, "Approve", card) for person in others or [first]]
                await asyncio.gather(*votes, press(first, "Reject", card))
            case "bystander":
                await press(self._crowd.world.bystanders[wish.tool], "Approve", card)
                if wish.tool == "wire":
                    await asyncio.gather(press(first, "Approve", card), press(first, "Approve", card))
                await press(second, "Reject", card)
            case _:
                edited = await self._edit(wish, card)
                await press(first, "Approve", card)  # Stale by now.
                await press(first, "Approve" if wish.intent == "edit" else "Reject", edited)

    async def _edit(self, wish, card):
        amount = wish.amount // 10

        def edited():
            cards = self._cards(wish, "Approval needed", "Approve")
            return [each for each in cards if Shown.of(each).amount == amount]

        async with self._one_form:
            while not edited():
                with suppress(AssertionError, TimeoutError):
                    if not await fill(self._person, card, {"amount": str(amount)}, "Edit"):
                        await until(edited, "the edit", FORM_SECONDS)
                await asyncio.sleep(0.5)
        return edited()[-1]
