"""The declared names of routes. A router that adds one to `messages` is not talking to anyone."""

import json
from string import punctuation, whitespace

from langgraph.graph import StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel

from .reach import Reach

LONGEST_LABEL = 500
"""Characters, with room for a JSON object that also gives a reason."""


class Labels:
    def __init__(self, graphs: list[Pregel]) -> None:
        self.routers: set[str] = set()
        """Nodes that choose among several others. An agent that only calls tools or ends is not one."""
        self._words: set[str] = set()
        for graph in graphs:
            if isinstance(builder := getattr(graph, "builder", None), StateGraph):
                for name in builder.nodes:
                    self._add(builder, name)

    def __contains__(self, text: str) -> bool:
        if not self._words or len(text) > LONGEST_LABEL:
            return False
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        choices = value.values() if isinstance(value, dict) else [text]
        return any(isinstance(each, str) and _bare(each) in self._words for each in choices)

    def _add(self, builder: StateGraph, name: str) -> None:
        node, branches = builder.nodes[name], builder.branches.get(name, {}).values()
        ends = [*(node.ends or ()), *(end for b in branches for end in (b.ends or builder.nodes))]
        targets = {*(node.ends or ()), *(t for b in branches for t in (b.ends or {}).values())}
        own_code = Reach(*(branch.path for branch in branches), not_into=Pregel).own_functions()
        is_agent = any(
            isinstance(builder.nodes[t].runnable, ToolNode) for t in targets & builder.nodes.keys()
        )
        if is_agent or not (own_code or node.ends) or isinstance(node.runnable, Pregel | ToolNode):
            return
        self.routers.add(name)
        self._words |= {_bare(word) for word in ends if isinstance(word, str)} - {""}


def _bare(text: str) -> str:
    return text.strip(punctuation + whitespace).casefold()
