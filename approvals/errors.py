"""Errors that every layer may raise."""

from collections.abc import Sequence


class SetupError(Exception):
    """Sayso cannot start. `cause` is one line that includes the fix, and holds no secret."""

    def __init__(self, cause: str, lines_to_add: Sequence[str] = ()) -> None:
        """`lines_to_add` are for sayso.toml, and are printed so that they can be copied."""
        super().__init__("\n".join([cause, *lines_to_add]))
        self.cause, self.lines_to_add = cause, lines_to_add
