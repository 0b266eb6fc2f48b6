"""What every built-in graph can be given, as keyword arguments or in `[agent.options]`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    InstanceOf,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    ValidationError,
    model_validator,
)

from ..approvals.errors import SetupError

Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z][A-Za-z0-9_-]{0,47}$")]
"""Becomes part of a tool's name, which OpenAI restricts."""

Rounds = Annotated[int, Field(ge=1, le=50)]
"""Few enough that a loop ends at its own limit, and not at the turn's limit on steps."""

Model = str | InstanceOf[BaseChatModel]
ToolSource = str | InstanceOf[BaseTool] | Callable[..., Any]
"""A tool, a function, `file.py:name`, `package.module:name`, `mcp:server` or `web_search`."""


class Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


class Specialist(Strict):
    description: str = ""
    """Tells the others what to send here."""
    prompt: str = ""
    model: Model | None = None
    tools: tuple[ToolSource, ...] = ()


class McpServer(Strict):
    """`${NAME}` in `url`, `headers` and `env` is read from the environment."""

    url: str | None = None
    headers: dict[str, str] = {}
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    exempt: tuple[str, ...] = ()
    """Its tools that run without approval. `*` is a wildcard."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.url is None) == (self.command is None):
            raise ValueError("give either url or command")
        return self


class Options(Strict):
    folder: Path = Field(default_factory=Path.cwd)
    prompt: str = ""
    """Instructions for the whole team."""
    specialists: dict[Name, Specialist] = {}

    model: Model | None = None
    cheap_model: Model | None = None
    fallback_model: Model | None = None
    model_timeout: PositiveFloat = 60
    model_retries: NonNegativeInt = 2

    tools: tuple[ToolSource, ...] = ()
    """For every specialist."""
    mcp: dict[Name, McpServer] = {}
    """A server that no specialist lists is for every specialist."""
    approve: tuple[str, ...] = ()
    """Tools that wait for approval. `*` is a wildcard."""

    max_steps: PositiveInt = 25
    max_failures: PositiveInt = 3
    turn_tokens: PositiveInt = 200_000
    daily_tokens: PositiveInt = 500_000

    memory: bool = True
    context_tokens: Annotated[int, Field(ge=1000)] = 64_000
    history_messages: Annotated[int, Field(ge=4)] = 40

    def specialists_over(self, defaults: Mapping[str, Specialist]) -> dict[str, Specialist]:
        """The defaults with the fields that were set, followed by any further specialists."""
        return dict(defaults) | {
            name: defaults.get(name, given).model_copy(
                update={field: getattr(given, field) for field in given.model_fields_set}
            )
            for name, given in self.specialists.items()
        }

    def specialists_for(self, roles: Mapping[str, Specialist]) -> dict[str, Specialist]:
        """Like `specialists_over`, for a graph whose roles are fixed."""
        if unknown := [name for name in self.specialists if name not in roles]:
            raise SetupError(f'This graph has no specialist "{unknown[0]}". It has: {", ".join(roles)}.')
        return self.specialists_over(roles)


def check_names(names: Sequence[str], known: Collection[str], option: str) -> Sequence[str]:
    """`names`, if each is known and none comes twice."""
    for at, name in enumerate(names):
        if name not in known:
            raise SetupError(f'"{name}" in {option} is unknown. Choose from: {", ".join(known)}.')
        if name in names[:at]:
            raise SetupError(f'"{name}" comes twice in {option}. Remove one.')
    return names


def read_options[OptionsT: Options](
    kind: type[OptionsT], given: Mapping[str, Any], folder: Path | None
) -> OptionsT:
    try:
        return kind.model_validate({**given, "folder": folder or Path.cwd()})
    except ValidationError as error:
        problem = error.errors()[0]
        # A union reports the member that it tried as one more step of the path.
        path = ".".join(str(step) for step in problem["loc"] if step not in ("str", "[key]"))
        if problem["type"] == "extra_forbidden":
            known = [*kind.model_fields, *Specialist.model_fields, *McpServer.model_fields]
            close = get_close_matches(str(problem["loc"][-1]), known, n=1)
            hint = f'Did you mean "{close[0]}"?' if close else "Remove it."
            raise SetupError(f'The graph has no option "{path}". {hint}') from None
        cause = "write a list, in square brackets" if problem["type"] == "tuple_type" else problem["msg"]
        raise SetupError(f'The graph option "{path}" is wrong: {cause}.') from None
