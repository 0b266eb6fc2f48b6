"""A hash of the source text around a pause. A change only ever leads to comparing the payload."""

from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool
from langgraph.pregel import Pregel

from .analysis.source import get_source_text
from .plain import digest
from .reach import Reach, module_of


def hash_source(roots: list[Any]) -> str:
    """Of the functions of a node or a tool."""
    return digest(_get_source_texts(Reach(*roots, not_into=Pregel)))


def hash_middleware(roots: list[Any]) -> str | None:
    """Of what stands between a model's tool call and the tool.

    None if a `when` predicate may decide otherwise with no change of code.
    """
    reach = Reach(*roots, not_into=BaseTool)
    gates: list[HumanInTheLoopMiddleware] = reach.all(HumanInTheLoopMiddleware)
    if any(rule.get("when") for gate in gates for rule in gate.interrupt_on.values()):
        return None
    configurations = [
        (gate.interrupt_mode, {tool: rule["allowed_decisions"] for tool, rule in gate.interrupt_on.items()})
        for gate in gates
    ]
    names = [type(item).__name__ for item in reach.all(AgentMiddleware)]
    return digest(configurations, names, _get_source_texts(reach))


def _get_source_texts(reach: Reach) -> list[str]:
    functions = (each for each in reach.own_functions() if not module_of(each).startswith("sayso.approvals"))
    return [get_source_text(function.__code__) for function in functions]
