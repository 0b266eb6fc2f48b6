"""A graph of your own edges, with the beginning and the endings that all built-in graphs share."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.graph import END, START, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.runtime import Runtime
from langgraph.types import Send

from ..approvals.errors import SetupError
from .chart import charted
from .state import Conversation, note_of
from .stops import announce, ask_for_human
from .team import EFFECT_FREE, Graph, Team

Update = dict[str, Any]
Node = Callable[[Any], Awaitable[Update]]
Route = Callable[[Any], str | Sequence[str | Send]]

_ENDINGS = ("stopped", "human", "handed_back")


class Shape:
    """Each turn begins with a fresh budget and a bounded history. Once a node sets `stop` in the state,
    no further node runs: the person is told why, and a failure asks for a human."""

    def __init__(
        self, team: Team, schema: type[Any], *, first: str, fresh: Callable[[Any], Update] = lambda _state: {}
    ) -> None:
        """`schema` extends `Conversation`. `fresh` gives the values of its own keys as a turn begins."""
        self.graph = StateGraph(schema)
        self._team = team
        self._first = first
        self._links: list[tuple[str, str]] = []

        async def begin(state: Any, runtime: Runtime[Any]) -> Update:
            return {
                **await team.summarizer.begin_turn(state, runtime.store),
                "stop": None,
                **fresh(state),
            }

        self.graph.add_node("begin", begin, metadata=EFFECT_FREE)
        self.graph.add_edge(START, "begin")
        self.graph.add_edge("begin", first)

    def node(
        self, name: str, work: Node, *, then: str | Route, to: Sequence[str] = (), acts: bool = True
    ) -> None:
        """`then` is the next node, or a function of the state that picks among `to`.

        A node that only asks or routes has `acts=False`: after a crash it simply runs again.
        """

        def route(state: Any) -> str | Sequence[str | Send]:
            if state.get("stop"):
                return "stopped"
            return then if isinstance(then, str) else then(state)

        self.branch(name, work, metadata=None if acts else EFFECT_FREE)
        targets = [then] if isinstance(then, str) else to
        self.graph.add_conditional_edges(name, route, [*targets, "stopped"])
        self._links += [(name, target) for target in targets]

    def branch(self, name: str, work: Node, *, join: str | None = None, **node_options: Any) -> None:
        """A node that runs beside others. Its stop takes effect at `join`, once they have all finished."""

        async def run(state: Any) -> Update:
            return {} if state.get("stop") else await work(state)

        if name in self.graph.nodes or name in _ENDINGS:
            raise SetupError(f'This graph already has a step named "{name}". Choose another name.')
        self.graph.add_node(name, run, **node_options)
        if join:
            self.graph.add_edge(name, join)
            self._links.append((name, join))

    def wait_for(self, branches: Sequence[str], *, then: str) -> None:
        """Joins branches of unequal length. Add their nodes and `then` first."""
        self.graph.add_edge(list(branches), then)
        self._links += [(name, then) for name in branches]

    def compile(self) -> Graph:
        self.graph.add_node("stopped", _stopped, metadata=EFFECT_FREE)
        self.graph.add_node("human", ToolNode([ask_for_human]))
        self.graph.add_node("handed_back", _handed_back, metadata=EFFECT_FREE)
        self.graph.add_conditional_edges("stopped", tools_condition, {"tools": "human", END: END})
        self.graph.add_edge("human", "handed_back")
        self.graph.add_edge("handed_back", END)
        return charted(self._team.with_tools_listed(self.graph.compile()), self._first, self._links)


def answer(text: str) -> Update:
    """The update that gives the person this turn's answer."""
    return {"messages": [AIMessage(text)]}


async def _stopped(state: Conversation) -> Mapping[str, Any]:
    return {"messages": [announce(stop, may_ask_for_human=True)]} if (stop := state["stop"]) else {}


async def _handed_back(state: Conversation) -> Update:
    return answer(note_of(state["messages"][-1]).get("closing", ""))
