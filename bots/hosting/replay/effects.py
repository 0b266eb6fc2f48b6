"""Which calls may have an effect outside the task that makes them."""

import inspect
from collections import deque
from collections.abc import Callable
from dataclasses import is_dataclass
from enum import Enum, auto
from functools import partial
from pathlib import PurePath
from types import FunctionType, MethodType
from typing import Any

from langchain_core.language_models import BaseLanguageModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableLambda, RunnableSequence
from langgraph.pregel import Pregel
from pydantic import BaseModel

from ..internals import TaskFunction

_PURE_PACKAGES = frozenset(
    [
        *(
            "base64",
            "builtins",
            "collections",
            "contextlib",
            "contextvars",
            "copy",
            "dataclasses",
            "datetime",
        ),
        *("decimal", "difflib", "enum", "fractions", "functools", "hashlib", "html", "itertools", "json"),
        *("logging", "math", "operator", "posixpath", "pprint", "random", "re", "secrets", "statistics"),
        *("string", "textwrap", "time", "typing", "unicodedata", "uuid", "warnings", "zoneinfo"),
        *("langchain", "langchain_core", "langgraph", "langsmith", "pydantic", "pydantic_core"),
    ]
)
_PURE_PREFIXES = ("sayso.approvals.", "urllib.parse.", "os.getenv", "asyncio.tasks.", "asyncio.locks.")
_PURE_METHODS = frozenset(["__enter__", "__exit__", "__aenter__", "__aexit__"])
_IMPURE_PREFIXES = (
    *("builtins.exec", "builtins.eval", "builtins.setattr", "builtins.delattr", "langgraph.pregel.remote."),
    *(f"langgraph.store.base.BaseStore.{name}" for name in ("put", "aput", "delete", "adelete")),
)
_MUTATORS = frozenset(
    [
        *("add", "append", "appendleft", "clear", "discard", "extend", "insert", "pop", "popitem", "popleft"),
        *("remove", "setdefault", "update"),
    ]
)
_RUN_METHODS = frozenset(["invoke", "ainvoke", "stream", "astream", "batch", "abatch", "run", "arun"])


class CallKind(Enum):
    PURE = auto()
    DELEGATED = auto()
    """It runs code whose effects are observed elsewhere: a watched function, a `@task` or a runnable."""
    EFFECT = auto()


def classify_call(
    callee: Any, first_argument: Any, *, has_local_receiver: bool, is_watched: Callable[[FunctionType], bool]
) -> CallKind:
    """A call that is not known to be pure counts as an effect."""
    while isinstance(callee, partial):
        callee = callee.func
    if isinstance(callee, TaskFunction):
        return CallKind.DELEGATED
    receiver = getattr(callee, "__self__", first_argument) if inspect.isroutine(callee) else callee
    function = callee.__func__ if isinstance(callee, MethodType) else callee
    if any(_wraps_effect(each, is_watched) for each in _get_wrapped(callee, receiver, first_argument)):
        return CallKind.EFFECT
    if isinstance(callee, type):
        if callee.__init__ is object.__init__ and callee.__new__ is object.__new__:
            return CallKind.PURE
        if is_dataclass(callee) or issubclass(
            callee, BaseModel | Enum | BaseException | PurePath | dict | tuple | Runnable
        ):
            return CallKind.PURE
        if isinstance(initializer := callee.__init__, FunctionType) and is_watched(initializer):
            return CallKind.DELEGATED
    else:
        # A cache or a tracing decorator is as pure as the function that it wraps.
        function = function if inspect.isroutine(function) else getattr(function, "__wrapped__", function)
        if isinstance(function, FunctionType) and is_watched(function):
            return CallKind.DELEGATED
        function = inspect.unwrap(function)
        if isinstance(function, FunctionType) and is_watched(function):
            return CallKind.DELEGATED
    name = _get_qualified_name(function)
    package, method = name.partition(".")[0].lstrip("_"), name.rpartition(".")[2]
    if name.startswith(_IMPURE_PREFIXES):
        return CallKind.EFFECT
    if method in _MUTATORS and isinstance(receiver, list | dict | set | deque):
        return CallKind.PURE if has_local_receiver else CallKind.EFFECT
    is_pure = (
        package in _PURE_PACKAGES
        or name.startswith(_PURE_PREFIXES)
        or method in _PURE_METHODS
        or name.endswith("Future.result")
        or (isinstance(receiver, BaseLanguageModel) and hasattr(receiver, method))
    )
    if is_pure and method in _RUN_METHODS and isinstance(receiver, Runnable):
        return CallKind.DELEGATED
    return CallKind.PURE if is_pure else CallKind.EFFECT


def _get_wrapped(callee: Any, receiver: Any, first_argument: Any) -> list[Any]:
    """What `map` or a runnable will call, where no event reports it."""
    if callee is map or callee is filter:
        return [first_argument] if callable(first_argument) else []
    is_run = isinstance(receiver, Runnable) and getattr(callee, "__name__", "") in _RUN_METHODS
    return [receiver] if is_run else []


def _wraps_effect(item: Any, is_watched: Callable[[FunctionType], bool]) -> bool:
    if isinstance(item, Pregel):
        return item.checkpointer is False
    if isinstance(item, RunnableSequence):
        return any(_wraps_effect(step, is_watched) for step in item.steps)
    if isinstance(item, RunnableBinding):
        return _wraps_effect(item.bound, is_watched)
    if isinstance(item, RunnableLambda):
        item = getattr(item, "func", None) or item.afunc
    elif isinstance(item, Runnable):
        return False
    # The parser of structured output is a function in the model's package.
    module = getattr(getattr(item, "func", item), "__module__", None) or ""
    kind = classify_call(item, None, has_local_receiver=False, is_watched=is_watched)
    return kind is CallKind.EFFECT and ".chat_models" not in module


def _get_qualified_name(callee: Any) -> str:
    if not (inspect.isroutine(callee) or isinstance(callee, type)):
        return f"{type(callee).__module__}.{type(callee).__qualname__}.__call__"
    # A method that is written in C has no module of its own.
    owner = getattr(callee, "__objclass__", None) or getattr(callee, "__self__", None)
    module = (
        getattr(callee, "__module__", None) or (owner if isinstance(owner, type) else type(owner)).__module__
    )
    return f"{module}.{callee.__qualname__}"
