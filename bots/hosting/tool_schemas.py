"""The JSON Schema of a tool's arguments."""

from typing import Any

from langchain_core.tools import BaseTool
from pydantic import PydanticUserError
from pydantic.json_schema import GenerateJsonSchema, NoDefault
from pydantic_core import core_schema

from ...approvals.question import Json
from .plain import plain


class _SchemaWithFactoryDefaults(GenerateJsonSchema):
    def get_default_value(self, schema: core_schema.WithDefaultSchema) -> Any:
        factory: Any = schema.get("default_factory")
        if factory is None or schema.get("default_factory_takes_data"):
            return super().get_default_value(schema)
        # A new id or timestamp would not be the value that the tool gets.
        return value if (value := factory()) == factory() else NoDefault


def build_tool_schema(tool: BaseTool) -> Json | None:
    schema: Any = tool.tool_call_schema
    try:
        if isinstance(schema, dict):
            return plain(schema)
        return plain(schema.model_json_schema(schema_generator=_SchemaWithFactoryDefaults))
    except PydanticUserError, AttributeError:
        return None
