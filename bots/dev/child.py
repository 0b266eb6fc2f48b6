"""The bot's process. It takes its settings, its clock and questions from the supervisor, over a socket."""

import asyncio
import json
import logging
import socket
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ...approvals.errors import SetupError
from ...approvals.question import Json
from ..environment import settings_from_variables
from ..logs import configure_logging
from ..settings import settings_from_toml

if TYPE_CHECKING:
    from ..bot import Bot

log = logging.getLogger(__name__)

LINE_BYTES = 2**24


async def serve(channel: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=channel, limit=LINE_BYTES)

    def tell(message: Json) -> None:
        writer.write(json.dumps(message).encode() + b"\n")

    launch = json.loads(await reader.readline())
    offset = launch["offset"]
    try:
        values = {"folder": Path.cwd(), **settings_from_variables(), **launch["overrides"]}
        settings = settings_from_toml(launch["toml"], **values)
        configure_logging(settings)
        from ..bot import Bot  # After logging is set up, and so that a mistake in the settings shows at once.

        bot = Bot(launch["graph"], settings=settings, clock=lambda: time.time() + offset)
        async with bot.running():
            tell({})
            # The loop ends with the supervisor, however that ends.
            async for line in reader:
                question = json.loads(line)
                offset = question["offset"]
                tell(await _position(bot, question["address"]) if "address" in question else {})
    except SetupError as error:
        tell({"problem": str(error)})
        await writer.drain()


async def _position(bot: Bot, address: str) -> Json:
    try:
        return await bot.graph_position(address)
    except Exception:
        # LangGraph cannot draw every graph that it can run.
        log.debug("The graph cannot be drawn", exc_info=True)
        return {}


def main() -> None:
    asyncio.run(serve(socket.socket(fileno=int(sys.argv[1]))))
