"""From a message to the graph's input and context, and from its state to the answer."""

import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import fields as dataclass_fields
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_origin

from langchain_core.messages import HumanMessage
from langgraph.channels import LastValue
from langgraph.constants import END, START
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from pydantic import BaseModel, PydanticUserError, TypeAdapter, ValidationError

from ...approvals.errors import SetupError
from ...approvals.identity import Speaker
from ...graphs.importing import import_object, suggest
from .contract import Say
from .loading import get_parameters
from .plain import messages_in
from .reach import Reach
from .settings import AgentSettings
from .shape import value_type

INPUT_ID = "sayso-turn-"
"""Begins the id of each message that a person sent."""

SPEAKER_FIELDS = ("account", "person", "name", "locale")
_WHOLE_STATE = "__root__"
_PLACE = re.compile(r"\{(\w+)\}")


class Mapping:
    def __init__(self, graph: Pregel, settings: AgentSettings, folder: Path) -> None:
        self._graph = graph
        self._input = _function_or_value(settings.input, folder)
        self.output = _function_or_value(settings.output, folder) or _declared_output(graph)
        self._context = _function_or_value(settings.context, folder)
        self.is_functional = graph.output_channels == END
        self.sends_messages = self._input is None
        self._form = self._default_form() if self._input is None else ""
        if isinstance(self._input, str):
            self._input = {self._input: "{text}"}
        self._check_input()
        self._check_output()
        self._check_context()

    @property
    def answer_channel(self) -> str:
        return END if self.is_functional else self.output if isinstance(self.output, str) else "messages"

    async def input(self, say: Say, turn: str, speaker: Speaker, previous: dict[str, Any]) -> Any:
        if callable(self._input):
            wants_blocks = "blocks" in get_parameters(self._input)
            made = await call(self._input, say.text, **({"blocks": list(say.blocks)} if wants_blocks else {}))
        elif self._input is not None:
            made = _fill(self._input, _fields(speaker) | {"text": say.text})
        elif self._form == "text":
            made = say.text
        else:
            text = [{"type": "text", "text": say.text}] if say.text else []
            made = [HumanMessage([*text, *say.blocks] if say.blocks else say.text, id=INPUT_ID + turn)]
            if isinstance(self._graph.channels.get("messages"), LastValue):
                made = [*messages_in(previous), *made]
            if self._form == "state":
                made = {"messages": made}
        if made is None:
            raise ValueError("The function named by `input` returned None instead of the graph's input.")
        return {**say.state, **made} if say.state and isinstance(made, dict) else made

    async def context(self, speaker: Speaker) -> Any:
        if callable(self._context):
            return await call(self._context, speaker)
        return _fill(self._context, _fields(speaker))

    def configurable(self, context: Any, speaker: Speaker) -> dict[str, Any]:
        """Graphs from before `context` read the same values from their config, `user_id` most of all."""
        own = (self._graph.config or {}).get("configurable", {})
        return {"user_id": speaker.person} | own | (context if isinstance(context, dict) else {})

    def _input_keys(self) -> list[str] | None:
        builder = getattr(self._graph, "builder", None)
        return list(builder.schemas[builder.input_schema]) if isinstance(builder, StateGraph) else None

    def _default_form(self) -> str:
        keys = self._input_keys()
        if keys is not None and "messages" in keys:
            return "state"
        if self.is_functional and (form := _entrypoint_form(self._graph)):
            return form
        if not keys or keys == [_WHOLE_STATE]:
            raise SetupError(
                "The graph's input names no keys: under [agent] in sayso.toml, add "
                'input = "file.py:function" of the text, and output = "file.py:function" of the result.'
            )
        kept = state_keys(self._graph)
        needs_output = self.output is None and "messages" not in kept
        raise SetupError(
            "The graph's input has no `messages`: under [agent] in sayso.toml, add "
            f'input = "{keys[0]}" for the key that takes the text, or input = "file.py:function".'
            + (
                f' Add output = "{_suggest_output_key(self._graph)}" too, for the key that holds the answer.'
                if needs_output
                else ""
            )
        )

    def _check_input(self) -> None:
        if isinstance(self._input, dict):
            _check_places("input", self._input, ("text", *SPEAKER_FIELDS))
            if (keys := self._input_keys()) is not None:
                check_keys("input", list(self._input), keys)
        if not callable(self._input) and (missing := self._unset_fields()):
            given = self._input or {"messages": "{text}"}
            table = ", ".join(f'{key} = "{given.get(key, "...")}"' for key in (*given, *missing))
            raise SetupError(
                f"The graph's state needs {', '.join(missing)} from the start: give it a default, "
                f"or add input = {{ {table} }} under [agent] in sayso.toml."
            )

    def _unset_fields(self) -> list[str]:
        """Those without which the first node's state cannot be made."""
        builder = getattr(self._graph, "builder", None)
        if not isinstance(builder, StateGraph):
            return []
        first = [builder.nodes[end] for start, end in builder.edges if start == START and end != END]
        required = (name for node in first for name in _required(node.input_schema))
        return [
            name
            for name in dict.fromkeys(required)
            if name not in (self._input or ["messages"]) and isinstance(builder.channels.get(name), LastValue)
        ]

    def _check_output(self) -> None:
        if self.is_functional or callable(self.output):
            return
        keys = state_keys(self._graph)
        if self.output is None and "messages" not in keys:
            raise SetupError(
                "The graph's state has no `messages`: under [agent] in sayso.toml, add "
                f'output = "{_suggest_output_key(self._graph)}" for the key that holds the answer, '
                'or output = "file.py:function".'
            )
        check_keys("output", [self.output or "messages"], keys)

    def _check_context(self) -> None:
        if isinstance(self._context, str):
            raise SetupError('context must be a table of values, or a function as "file.py:name".')
        schema = self._graph.context_schema
        if self._context is None and _required(schema) and self._reads_context():
            self._context = {}
        if isinstance(self._context, dict):
            _check_places("context", self._context, SPEAKER_FIELDS)
            if is_dataclass(schema):
                check_keys("context", list(self._context), [each.name for each in dataclass_fields(schema)])
            if schema is not None and (missing := _missing_fields(schema, self._context)):
                raise SetupError(
                    f"The graph's context needs {', '.join(missing)}: add it to [agent.context]."
                )
        elif self._context is None and schema is not None and not _missing_fields(schema, {}):
            self._context = {}

    def _reads_context(self) -> bool:
        return any("context" in each.__code__.co_names for each in Reach(self._graph).own_functions())


async def call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    result = function(*args, **kwargs)
    return await result if inspect.isawaitable(result) else result


def state_keys(graph: Pregel) -> list[str]:
    keys = graph.stream_channels_asis
    return [keys] if isinstance(keys, str) else list(keys)


def check_keys(setting: str, named: Sequence[str], keys: Sequence[str]) -> None:
    for key in named:
        if key not in keys:
            hint = suggest(key, keys) or f" It has: {', '.join(keys)}."
            raise SetupError(f"{setting} names {key!r}, which the graph does not have.{hint}")


def _suggest_output_key(graph: Pregel) -> str:
    """Not a key that only one node's input schema has."""
    builder = getattr(graph, "builder", None)
    keys = list(builder.schemas[builder.output_schema]) if isinstance(builder, StateGraph) else []
    return (keys or state_keys(graph))[-1]


def _function_or_value(setting: Any, folder: Path) -> Any:
    if not isinstance(setting, str) or ":" not in setting:
        return setting
    if not callable(function := import_object(setting, folder)):
        raise SetupError(f"{setting} is a {type(function).__name__}: name a function.")
    return function


def _declared_output(graph: Pregel) -> str | None:
    """An `output_schema` of one text says where the answer is, and that `messages` are not for the caller."""
    builder = getattr(graph, "builder", None)
    if not isinstance(builder, StateGraph) or builder.output_schema is builder.state_schema:
        return None
    keys = list(builder.schemas[builder.output_schema])
    return keys[0] if len(keys) == 1 and value_type(graph, keys[0]) is str else None


def _entrypoint_form(graph: Pregel) -> str:
    kind = value_type(graph, START)
    if kind is str:
        return "text"
    if (get_origin(kind) or kind) in (list, Sequence):
        return "list"
    code = Reach(graph).own_functions()[0].__code__
    if code.co_varnames[0] == "messages":
        return "list"
    return "state" if "messages" in (*getattr(kind, "__annotations__", ()), *code.co_consts) else ""


def _required(schema: Any) -> list[str]:
    """A TypedDict requires nothing, since it is never checked."""
    is_checked = isinstance(schema, type) and (is_dataclass(schema) or issubclass(schema, BaseModel))
    return _missing_fields(schema, {}) if is_checked else []


def _missing_fields(schema: type, values: dict[str, Any]) -> list[str]:
    try:
        TypeAdapter(schema).validate_python(values)
    except ValidationError as error:
        return [str(each["loc"][0]) for each in error.errors() if each["type"] == "missing"]
    except PydanticUserError:
        parameters = {} if issubclass(schema, dict) else get_parameters(schema)
        return [name for name, p in parameters.items() if p.default is p.empty and name not in values]
    return []


def _fields(speaker: Speaker) -> dict[str, str]:
    return {name: getattr(speaker, name) for name in SPEAKER_FIELDS}


def _fill(template: Any, fields: dict[str, str]) -> Any:
    if isinstance(template, str):
        return _PLACE.sub(lambda place: fields[place[1]], template)
    if isinstance(template, dict):
        return {key: _fill(value, fields) for key, value in template.items()}
    return [_fill(item, fields) for item in template] if isinstance(template, list) else template


def _check_places(setting: str, template: Any, known: Sequence[str]) -> None:
    try:
        _fill(template, dict.fromkeys(known, ""))
    except KeyError as error:
        places = ", ".join(f"{{{name}}}" for name in known)
        raise SetupError(f"{setting} uses {{{error.args[0]}}}, which is unknown. Use {places}.") from None
