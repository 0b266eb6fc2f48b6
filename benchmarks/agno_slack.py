"""Parts of Slack that Agno uses and the sandbox lacks. Refusing them would slow Agno down unfairly."""

from sayso.sandbox.service import Json
from sayso.sandbox.slack import api, blocks, reading


def install() -> None:
    for name in ("assistant.threads.setStatus", "assistant.threads.setTitle"):
        api.METHODS[name] = api.Method(lambda _slack, _args: {})
    check, buttons = blocks.check_message, reading.buttons
    blocks.check_message = lambda given: check(_without_cards(given))
    reading.buttons = lambda given: buttons(_without_cards(given))


def _without_cards(given: list[Json]) -> list[Json]:
    return [_as_actions(block) if block["type"] == "card" else block for block in given]


def _as_actions(card: Json) -> Json:
    if "actions" not in card:
        return {"type": "divider"}
    return {"type": "actions", "block_id": card["block_id"], "elements": card["actions"]}
