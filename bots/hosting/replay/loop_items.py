"""Tells the iterations of a loop around an `interrupt()` apart.

Counts alone cannot: if an earlier item leaves the collection, the item that was asked about takes its count.
"""

import ast
from collections.abc import Mapping
from types import CodeType, FrameType
from typing import Any

from ..analysis.graph_code import Stack
from ..analysis.source import CallSite
from ..plain import digest

type Item = dict[str, str]
"""By name, a digest of each local variable that identifies an iteration."""


def find_earlier_operations(
    frame: FrameType | None, stack: Stack, last_locals: Mapping[str, tuple[CodeType, Mapping[str, Any]]]
) -> dict[str, Item]:
    """`Waiting.earlier_item_operations`. `last_locals` are those of each operation's last occurrence."""
    operations: dict[str, Item] = {}
    while frame:
        site = next((each for each in stack if each and each.scope.code is frame.f_code), None)
        if site and (item := _get_item(frame.f_locals, _get_item_names(site))):
            operations |= {
                key: item
                for key, (code, variables) in last_locals.items()
                if code is frame.f_code and not is_at_item(variables, item)
            }
        frame = frame.f_back
    return operations


def is_at_item(variables: Mapping[str, Any], item: Item) -> bool:
    return _get_item(variables, set(item)) == item


def _get_item(variables: Mapping[str, Any], names: set[str]) -> Item:
    return {name: digest(repr(variables[name])) for name in names if name in variables}


def _get_item_names(site: CallSite) -> set[str]:
    """The targets of the enclosing `for` loops. With none, the variables that the call reads."""
    ancestors = site.scope.iter_ancestors(site.node)
    roots = [node.target for node in ancestors if isinstance(node, ast.For | ast.AsyncFor)] or [site.node]
    return {node.id for root in roots for node in ast.walk(root) if isinstance(node, ast.Name)}
