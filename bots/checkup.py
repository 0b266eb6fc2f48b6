"""The checks of `sayso doctor`. None of them changes anything, so they can run beside a live bot."""

import asyncio
import os

import openai
import sqlalchemy as sa
from openai.types.chat import ChatCompletionFunctionToolParam
from sqlalchemy.exc import DBAPIError

from ..adapters.events import Address
from ..adapters.protocol import Finding
from ..approvals.errors import SetupError
from .agents import inspect_agents
from .credentials import check_serving
from .pause_report import describe_pauses
from .platforms import adapters_for
from .settings import Settings
from .storage.database import SCHEMA, postgres_engine

MODEL_SECONDS = 60

_TOOL: ChatCompletionFunctionToolParam = {
    "type": "function",
    "function": {
        "name": "look_up_order",
        "description": "Look up an order by its id.",
        "parameters": {"type": "object", "properties": {"id": {"type": "string"}}, "required": ["id"]},
    },
}


async def check_up(settings: Settings, graph: str | None) -> list[Finding]:
    # First and alone, since an import holds up the event loop and the other checks would time out.
    loaded = await _check_graph(settings, graph)
    platforms, database, model = await asyncio.gather(
        _check_platforms(settings), asyncio.to_thread(_check_database, settings), _check_model(settings)
    )
    return [Finding("Settings", True), *platforms, database, model, *loaded]


async def _check_platforms(settings: Settings) -> list[Finding]:
    findings: list[Finding] = []
    try:
        check_serving(settings)
    except SetupError as error:
        findings.append(_failure("Platforms", error))
    adapters, chats = adapters_for(settings), _chats_named(settings)
    for platform, adapter in adapters.items():
        findings += await adapter.diagnose([chat for chat in chats if chat.platform == platform])
    findings += [
        Finding(
            f"Chat {chat}", False, "its platform is not set up", f"Set {chat.platform.upper()}_BOT_TOKEN."
        )
        for chat in chats
        if chat.platform not in adapters
    ]
    findings += [
        Finding(
            f"{platform.title()} access", True, "nobody is admitted", f"List people in access.{platform}."
        )
        for platform in adapters
        if not settings.access_names(platform)
    ]
    return findings


def _chats_named(settings: Settings) -> list[Address]:
    named = [settings.staff_channel or "", *(place for rule in settings.rules for place in rule.send_to)]
    named += [chat for agent in (settings.agent, *settings.agents.values()) for chat in agent.channels]
    return [Address.parse(chat) for chat in dict.fromkeys(named) if ":" in chat]


def _check_database(settings: Settings) -> Finding:
    if not settings.database_url:
        folder = settings.data_folder
        nearest = next(path for path in (folder, *folder.parents) if os.access(path, os.F_OK))
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            return Finding("Database", True, f"SQLite in {folder}")
        return Finding("Database", False, f"{folder} cannot be written", "Set SAYSO_DATA_FOLDER.")
    engine = postgres_engine(settings.database_url.get_secret_value(), "sayso-doctor")
    may_create = sa.func.has_database_privilege(sa.func.current_database(), "CREATE")
    try:
        with engine.connect() as connection:
            version = connection.scalar(sa.select(sa.func.current_setting("server_version")))
            usable = sa.inspect(connection).has_schema(SCHEMA) or connection.scalar(sa.select(may_create))
    except DBAPIError as fault:
        cause = str(fault.orig).splitlines()[0]
        return Finding("Database", False, cause, "Check DATABASE_URL, and that the server is running.")
    finally:
        engine.dispose()
    if not usable:
        return Finding(
            "Database", False, "its user may not create schemas", "GRANT CREATE ON DATABASE to it."
        )
    return Finding("Database", True, f"Postgres {version}")


async def _check_model(settings: Settings) -> Finding:
    name = settings.agent.options.get("model") or os.environ.get("SAYSO_MODEL")
    if not (isinstance(name, str) and os.environ.get("OPENAI_API_KEY")):
        fix = "To check a model on an OpenAI-compatible server, set OPENAI_API_KEY and SAYSO_MODEL."
        return Finding("Model", True, "not checked", fix)
    subject = f"Model {name}"
    try:
        async with openai.AsyncOpenAI(timeout=MODEL_SECONDS, max_retries=0) as client:
            answer = await client.chat.completions.create(
                model=name, messages=[{"role": "user", "content": "Look up order A17."}], tools=[_TOOL]
            )
        calls_tools = bool(answer.choices[0].message.tool_calls)
    except openai.AuthenticationError:
        return Finding(subject, False, "the server refused the key", "Correct OPENAI_API_KEY.")
    except openai.APIConnectionError:
        return Finding(subject, False, "the server does not answer", "Check OPENAI_BASE_URL and the network.")
    except openai.APIError as error:
        return Finding(
            subject, False, error.message[:300], "Check SAYSO_MODEL, OPENAI_BASE_URL and your quota."
        )
    except AttributeError, LookupError, TypeError:
        return Finding(subject, False, "the answer is no chat completion", "End OPENAI_BASE_URL with /v1.")
    if not calls_tools:
        return Finding(subject, False, "it did not call a tool", "Choose a model that supports tool calling.")
    return Finding(subject, True, "calls tools")


async def _check_graph(settings: Settings, graph: str | None) -> list[Finding]:
    try:
        agents = await inspect_agents(settings, graph)
    except SetupError as error:
        return [Finding("Graph", False, error.cause, "\n".join(error.lines_to_add))]
    pauses = (pause for agent in agents.values() for pause in describe_pauses(settings, agent))
    return [
        Finding("Graph", True, "loads, and has every action and argument that the rules name"),
        *(
            Finding(
                f"Pause {pause.name}", True, "; ".join(f"{label}: {text}" for label, text in pause.fields)
            )
            for pause in pauses
        ),
    ]


def _failure(subject: str, error: SetupError) -> Finding:
    return Finding(subject, False, str(error))
