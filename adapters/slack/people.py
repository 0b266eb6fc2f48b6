"""Who people are."""

import asyncio

from cachetools import TTLCache

from ...approvals.question import Json
from ..protocol import Profile
from .calls import Api
from .events import Installation

_KEPT_SECONDS = 300
_KEPT_PEOPLE = 10_000
_NOT_A_MEMBER = ("is_restricted", "is_ultra_restricted", "is_stranger", "is_bot", "deleted")


class People:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lookups = TTLCache[str, asyncio.Task[Json]](_KEPT_PEOPLE, _KEPT_SECONDS)

    async def user(self, user_id: str) -> Json:
        lookup = self._lookups.get(user_id)
        if lookup is None or (lookup.done() and (lookup.cancelled() or lookup.exception())):
            lookup = self._lookups[user_id] = asyncio.create_task(self._look_up(user_id))
        # Shielded, because one caller's cancellation must not fail the others.
        return await asyncio.shield(lookup)

    async def _look_up(self, user_id: str) -> Json:
        return (await self._api.call("users.info", user=user_id, include_locale=True))["user"]


def profile_of(user: Json, me: Installation) -> Profile:
    details = user.get("profile") or {}
    name = (
        details.get("display_name") or details.get("real_name") or user.get("real_name") or user.get("name")
    )
    # On Enterprise Grid a person's `team_id` is only one of their workspaces.
    grid = user.get("enterprise_user") or {}
    ours = me.team in (user.get("team_id"), grid.get("enterprise_id"), *grid.get("teams", ()))
    member = ours and not any(user.get(flag) for flag in _NOT_A_MEMBER)
    return Profile(name or user["id"], user.get("locale") or "en", member)
