"""Stops start-up for a rule that would protect nothing, because the graphs cannot have what it names."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from ..approvals.conditions import find_argument_names
from ..approvals.errors import SetupError
from ..approvals.policy import Rule
from ..approvals.rules import covers
from .hosting.agent import Agent
from .settings import Settings


def check_rules(settings: Settings, agents: Collection[Agent]) -> None:
    for number, rule in enumerate(settings.rules, 1):
        declared = [table for name, table in settings.actions.items() if covers(rule.action, name)]
        for agent in agents:
            # A wildcard may be meant for a declared action.
            if (tools := agent.never_pauses(rule.action)) and not (declared and "*" in rule.action):
                raise SetupError(
                    f"Rule {number} names {', '.join(tools)}, which never pauses, so it protects nothing. "
                    "Make the tool ask for approval or, if it does, list it in [agent] pausing_tools."
                )
        names = {*settings.actions, *(name for agent in agents for name in agent.pausing_names)}
        if rule.action.strip("*") and not any(covers(rule.action, name) for name in names):
            raise SetupError(
                f"Rule {number} names the action {rule.action!r}, and no pause has that name."
                f"{_suggest(rule.action, names)} {_explain_declaration(rule)}"
            )
        known = _find_argument_names(rule, agents)
        unknown = find_argument_names(rule.when or "").difference(
            known or (), *(table.args for table in declared)
        )
        # A wildcard may also cover a declared action whose arguments are not listed.
        if (
            known is not None
            and unknown
            and not ("*" in rule.action and any(not table.args for table in declared))
        ):
            raise SetupError(
                f"Rule {number} reads args.{min(unknown)}, which {rule.action!r} does not have."
                f"{_suggest(min(unknown), known)} {_explain_declaration(rule, min(unknown))}"
            )


def _find_argument_names(rule: Rule, agents: Iterable[Agent]) -> set[str] | None:
    """None if a pause that `rule` covers has arguments that are known only at run time."""
    sites = [
        site
        for agent in agents
        for site in agent.pause_sites
        if any(covers(rule.action, name) for name in (site.question.action, *site.question.aliases))
    ]
    # A question that only a wildcard covers is never matched, so it says nothing of the arguments.
    sites = [site for site in sites if site.question.kind == "approval" or rule.action.strip("*")]
    if not sites or any(site.argument_names is None for site in sites):
        return None
    return {name for site in sites for name in site.argument_names or ()}


def _suggest(name: str, known: Collection[str]) -> str:
    by_folded_name = {each.casefold(): each for each in known}
    if nearest := get_close_matches(name.casefold(), by_folded_name, n=1):
        return f" Did you mean {by_folded_name[nearest[0]]!r}?"
    return f" Choose from: {', '.join(sorted(known))}." if known else ""


def _explain_declaration(rule: Rule, argument: str = "") -> str:
    name = rule.action if rule.action.isidentifier() else "NAME"
    line = f'args = ["{argument}"] under [actions.{name}]' if argument else f"the line [actions.{name}]"
    return f"If it exists only at run time, add {line} to sayso.toml."
