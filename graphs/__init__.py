"""The built-in graphs. They are plain LangGraph, and run with or without a bot."""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .assistant import create_assistant as create_assistant
    from .batch import create_batch as create_batch
    from .debate import create_debate as create_debate
    from .hierarchy import create_hierarchy as create_hierarchy
    from .options import McpServer as McpServer
    from .options import Specialist as Specialist
    from .panel import create_panel as create_panel
    from .pipeline import create_pipeline as create_pipeline
    from .planner import create_planner as create_planner
    from .reflexion import create_reflexion as create_reflexion
    from .review import create_review as create_review
    from .supervisor import create_supervisor as create_supervisor
    from .support import create_support as create_support
    from .swarm import create_swarm as create_swarm


@dataclass(frozen=True)
class BuiltIn:
    summary: str
    target: str
    """The factory, as `module:function`."""


def _built_in(name: str, summary: str) -> tuple[str, BuiltIn]:
    return name, BuiltIn(summary, f"{__name__}.{name}:create_{name}")


BUILT_IN: dict[str, BuiltIn] = dict(
    [
        _built_in("assistant", "A personal assistant with your tools and a memory."),
        _built_in("support", "Customer support that refunds orders, with approval above a threshold."),
        _built_in("planner", "Writes a plan for you to edit and approve, then runs its steps in parallel."),
        _built_in("supervisor", "Delegates to your own specialists."),
        _built_in("review", "An author drafts, a reviewer criticizes, and you approve the result."),
        _built_in("pipeline", "Specialists in a fixed order, with stops where you edit or go back."),
        _built_in("debate", "Two sides argue, a judge sums up, and you decide a deadlock."),
        _built_in("panel", "Specialists work in parallel, and their results are merged."),
        _built_in("swarm", "Peers pass the conversation to each other, with no supervisor."),
        _built_in("hierarchy", "Supervisors of supervisors."),
        _built_in("reflexion", "Attempts, checks, and tries again with the lesson learned."),
        _built_in("batch", "Works through a long list, with a progress bar, stop and continue."),
    ]
)


def __getattr__(name: str) -> Any:
    """Listing the graphs should not have to import LangChain."""
    modules = {"McpServer": "options", "Specialist": "options"} | {
        f"create_{each}": each for each in BUILT_IN
    }
    if name not in modules:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{modules[name]}", __name__), name)
