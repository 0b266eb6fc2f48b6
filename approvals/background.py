"""Actions that wait for their approval while the conversation goes on."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal

from .asking import not_understood, put
from .keys import idempotency_key, using_key
from .question import Decision, Json, Question
from .schemas import Shape

if TYPE_CHECKING:
    from pydantic import BaseModel

    from .arguments import Schema

_agent: ContextVar[str | None] = ContextVar("sayso_loading_agent", default=None)
_actions: dict[tuple[str | None, str], BackgroundAction] = {}


@dataclass(frozen=True)
class ActionResult:
    status: Literal["done", "filed", "rejected"]
    args: dict[str, Any]
    result: Any = None
    """What the function returned, once it is done."""
    edited: bool = False
    reason: str = ""


class BackgroundAction:
    """`run(**args)`, sync or async, behind an approval that may take days.

    Create it when the graph is built, not inside a tool: after a restart, the bot finds it by name.
    `on_rejected(**args)` is called if a filed request is rejected, withdrawn or left to expire.
    """

    def __init__(
        self,
        name: str,
        run: Callable[..., Any],
        *,
        schema: Schema = None,
        idempotent: bool = False,
        on_rejected: Callable[..., Any] | None = None,
    ) -> None:
        self.name = name
        self.run = run
        self.schema = schema
        self.idempotent = idempotent
        self.on_rejected = on_rejected
        # Last in the registry is the latest made, which replaces that of a graph that was built before.
        _actions.pop((_agent.get(), name), None)
        _actions[_agent.get(), name] = self

    async def request(
        self,
        args: Mapping[str, Any] | BaseModel,
        *,
        description: str = "",
        key: str = "",
        schema: Json | None = None,
        on_top_of: Mapping[str, Decimal] | None = None,
    ) -> ActionResult:
        """Run the action if it is approved in this turn. If it is filed, the bot runs it once approved.

        `key` is what `idempotency_key()` will give the function. The default names this call and `args`.
        `schema` shapes and checks edits of this one request, as with a maximum that differs by order.
        `on_top_of` is what earlier requests add to a numeric argument. Rules see the sum as well.
        """
        key, outcome = self._ask(args, description, key, schema, on_top_of or {})
        if outcome.status != "done":
            return outcome
        return replace(outcome, result=await call_with_key(self.run, key, outcome.args))

    def request_sync(
        self,
        args: Mapping[str, Any] | BaseModel,
        *,
        description: str = "",
        key: str = "",
        schema: Json | None = None,
        on_top_of: Mapping[str, Decimal] | None = None,
    ) -> ActionResult:
        """`request`, for sync tools and nodes."""
        import asyncio

        key, outcome = self._ask(args, description, key, schema, on_top_of or {})
        if outcome.status != "done":
            return outcome
        return replace(outcome, result=asyncio.run(call_with_key(self.run, key, outcome.args)))

    def _ask(
        self,
        args: Mapping[str, Any] | BaseModel,
        description: str,
        key: str,
        schema: Json | None,
        on_top_of: Mapping[str, Decimal],
    ) -> tuple[str, ActionResult]:
        from .arguments import Arguments

        given = Arguments.of(args, self.schema)
        given = replace(given, schema=schema) if schema else given
        key = key or idempotency_key(self.name, json.dumps(given.shown, sort_keys=True))
        later_use: Json = {"key": key}
        if earlier := {name: str(amount) for name, amount in on_top_of.items() if amount}:
            later_use["on_top_of"] = earlier
        question = replace(given.question(self.name, description, self.idempotent), background=later_use)

        # Days later there is only the card, so what it cannot hold, such as a `SecretStr`, would be lost.
        later = self._typed(question, given.shown)
        for name, value in given.values.items():
            if hasattr(value, "get_secret_value") or (given.model and later.get(name) != value):
                raise ValueError(
                    f"the argument {name!r} of {self.name!r} would not survive being saved as JSON"
                )

        def understand(decision: Decision) -> ActionResult:
            match decision.verdict:
                case "approve":
                    return ActionResult("done", self._typed(question, decision.args), edited=decision.edited)
                case "filed":
                    return ActionResult("filed", given.values)
                case "reject":
                    return ActionResult("rejected", given.values, reason=decision.note)
            raise not_understood()

        return key, put(question, understand)

    def _typed(self, question: Question, args: Json) -> dict[str, Any]:
        """From the card alone, so that the function gets the same values now as it would days later."""
        from .arguments import check_edit, revived, validated

        check_edit(question.schema, question.args, args)
        if isinstance(self.schema, type):
            return dict(validated(self.schema, args))
        return revived(Shape.of(question.schema), args)


@contextmanager
def actions_of(agent_name: str) -> Iterator[None]:
    """Actions created in here belong to this agent, so that two agents can each have a `refund`."""
    token = _agent.set(agent_name)
    try:
        yield
    finally:
        _agent.reset(token)


async def run_action(agent_name: str, question: Question, args: Json) -> str:
    """Run a filed action with its approved arguments, and give its result as text."""
    from pydantic_core import to_json

    action, key = _filed(agent_name, question)
    result = await call_with_key(action.run, key, action._typed(question, args))
    if result is None or isinstance(result, str):
        return result or ""
    return to_json(result, fallback=str).decode()


async def drop_action(agent_name: str, question: Question) -> None:
    """Tell a filed action that it will not run, with the arguments that it was requested with."""
    action, key = _filed(agent_name, question)
    if action.on_rejected:
        await call_with_key(action.on_rejected, key, action._typed(question, question.args))


def _filed(agent_name: str, question: Question) -> tuple[BackgroundAction, str]:
    names = ((agent_name, question.action), (None, question.action))
    action = next((_actions[name] for name in reversed(_actions) if name in names), None)
    if action is None or question.background is None:
        raise LookupError(
            f"agent {agent_name!r} has no background action {question.action!r}: "
            "create the BackgroundAction when the graph is built, under the name that it had"
        )
    return action, question.background["key"]


async def call_with_key(function: Callable[..., Any], key: str, args: dict[str, Any]) -> Any:
    import asyncio

    with using_key(key):
        # In a thread, a sync function blocks nothing. An async one only returns its coroutine.
        result = await asyncio.to_thread(function, **args)
        return await result if inspect.isawaitable(result) else result
