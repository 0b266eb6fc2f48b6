import asyncio

from sayso.adapters.events import Address, Response


class Inbox:
    """Stands where the bot would."""

    def __init__(self):
        self.events = []
        self.response = Response()
        self.before_storing = None
        self._read = 0

    async def receive(self, event):
        if self.before_storing:
            await self.before_storing(event)
        self.events.append(event)
        return self.response

    async def next(self):
        await eventually(lambda: len(self.events) > self._read)
        self._read += 1
        return self.events[self._read - 1]

    @property
    def texts(self):
        return [event.text for event in self.events]


async def eventually(look):
    for _ in range(3000):
        if found := look():
            return found
        await asyncio.sleep(0.005)
    raise AssertionError("It never happened.")


def address(place):
    return Address.parse(place.address)


async def post(adapter, place, content):
    """The messages that the content became."""
    ids = [await adapter.send(address(place), part, "key") for part in adapter.render(content)]
    return [place.chat.messages[each] for each in ids]
