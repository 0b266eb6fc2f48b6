"""Calling asynchronous code from a plain test."""

import asyncio
import inspect
import threading
from collections.abc import Callable
from functools import cache, partial
from typing import Any


class Loop:
    """An event loop on a thread of its own."""

    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, name=name, daemon=True).start()

    def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True

        async def run() -> Any:
            result = function(*args, **kwargs)
            return await result if inspect.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(run(), self.loop).result()


@cache
def loop_of(owner: str) -> Loop:
    """One for the whole process: model clients keep connections, which belong to a loop, between tests."""
    return Loop(f"sayso-{owner}")


class Blocking:
    """Stands for an object of the sandbox. Its methods run on the sandbox's loop, and return when done."""

    def __init__(self, target: Any) -> None:
        vars(self)["target"] = target

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.target, name)
        return partial(in_sandbox, value) if inspect.ismethod(value) else value

    def __setattr__(self, name: str, value: Any) -> None:
        getattr(self.target, name)  # A misspelt setting must not pass silently.
        setattr(self.target, name, value)

    def __repr__(self) -> str:
        return repr(self.target)


def in_sandbox(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    __tracebackhide__ = True
    targets = [arg.target if isinstance(arg, Blocking) else arg for arg in args]
    return loop_of("sandbox").call(function, *targets, **kwargs)
