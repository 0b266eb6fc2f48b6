"""Carries out a request that waited while its conversation went on, and lets the agent know."""

import asyncio
import json
import logging
from collections.abc import Collection
from dataclasses import replace

import sqlalchemy as sa
from langchain_core.tools import ToolException

from ...approvals.background import drop_action, run_action
from ...approvals.identity import speaking_as
from ...approvals.language import in_language
from ...approvals.question import Decision
from .. import audit, inbox
from ..desk import Desk, Running
from ..services import Change
from ..storage import tables
from ..work import Entry, Prompt
from . import cards, opening, store
from .model import Request

log = logging.getLogger(__name__)

FILED = Decision("filed")
_OUTCOME = "outcome:"


async def conclude(desk: Desk, entry: Entry, request: Request) -> None:
    running = Running(request.requester.account, interruptible=False, action=cards.subject(request))
    with in_language(request.requester.locale), speaking_as(request.requester), desk.busy(running):
        if request.state != "approved":
            await _drop(desk, entry, request)
        elif request.run == "started" and not request.question.idempotent:
            await desk.finish(entry, lambda change: _outcome_unknown(change, request))
        else:
            await _carry_out(desk, entry, request)


def concluded_in(connection: sa.Connection, turns: Collection[int]) -> set[str]:
    """The ids of the requests whose outcomes the agent heard in these turns."""
    entries = tables.inbox.c
    keys = sa.select(entries.key).where(entries.id.in_(turns), entries.key.startswith(_OUTCOME))
    return {key.removeprefix(_OUTCOME) for key in connection.scalars(keys)}


async def _carry_out(desk: Desk, entry: Entry, request: Request) -> None:
    await desk.change(store.save, replace(request, run="started"), redraw=False)
    try:
        async with _time_limit(desk):
            result = await run_action(request.conversation.agent, request.question, request.args)
        done, news = replace(request, run="done"), f"was approved and has run. Result: {result}"
    except ToolException as refusal:
        done, news = replace(request, run="failed"), f"was approved, but could not be carried out: {refusal}"
    except Exception:
        log.exception("A background action failed", extra={"action": "background", "request": request.id})
        return await desk.finish(entry, lambda change: _outcome_unknown(change, request))

    def record(change: Change) -> None:
        store.save(change, done)
        audit.record(change, done, "outcome", outcome=done.run)
        _tell_agent(change, done, news)

    await desk.finish(entry, record)


async def _drop(desk: Desk, entry: Entry, request: Request) -> None:
    if request.is_recheck:
        news = "was interrupted, and its outcome is unknown. A person chose not to run it again."
    else:
        news = f"was not approved, and nothing was done. {request.decision().note}"
        try:
            async with _time_limit(desk):
                await drop_action(request.conversation.agent, request.question)
        except Exception:
            log.exception("on_rejected failed", extra={"action": "background", "request": request.id})
    await desk.finish(entry, lambda change: request.state == "closed" or _tell_agent(change, request, news))


def _time_limit(desk: Desk) -> asyncio.Timeout:
    return asyncio.timeout(desk.services.settings.limits.turn_time.total_seconds())


def _outcome_unknown(change: Change, request: Request) -> None:
    store.save(change, replace(request, run="unknown"))
    audit.record(change, request, "outcome", outcome="unknown")
    origin = opening.Origin(
        request.conversation, request.address, request.address, request.turn, request.requester
    )
    opening.ask_whether_to_rerun(change, origin, request.question, request.args, [request], background=True)


def _tell_agent(change: Change, request: Request, news: str) -> None:
    edited = ", as edited by an approver," if request.args != request.question.args else ""
    args = json.dumps(request.args, ensure_ascii=False)
    subject = f"The filed request {request.question.action} {args}{edited}"
    text = f"[Sayso] {subject} {news}\nTell the person. Do not request it again."
    prompt = Prompt(text, request.requester)
    inbox.add(
        change,
        request.address,
        _OUTCOME + request.id,
        request.requester.account,
        prompt,
        request.conversation,
    )
