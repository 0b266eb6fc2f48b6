"""Everything that can be configured: behaviour in `sayso.toml`, secrets and addresses in variables."""

import re
import tomllib
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PositiveInt,
    SecretStr,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from ..approvals.durations import Duration
from ..approvals.errors import SetupError
from ..approvals.names import Destinations
from ..approvals.policy import Policy
from .credentials import Token, check_platforms, postgres_url, web_address
from .environment import export_variables, read_text, settings_from_variables
from .hosting.settings import AgentSettings
from .mistakes import explain, refuse_misplaced

_AnyCase = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Size = Annotated[ByteSize, Field(gt=0)]
_WebAddress = Annotated[str, AfterValidator(web_address)]


class Limits(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    messages_per_minute: PositiveInt = 120
    queue_depth: PositiveInt = 200
    turn_time: Duration = timedelta(minutes=30)
    message_chars: PositiveInt = 100_000
    file_bytes: _Size = ByteSize(20_000_000)
    payload_bytes: _Size = ByteSize(200_000)
    payload_depth: PositiveInt = 32
    concurrent_turns: PositiveInt = 200


class Retention(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    events: Duration = timedelta(days=30)
    checkpoints: Duration = timedelta(days=90)


class ActionSettings(BaseModel):
    """`[actions.NAME]` declares an action, so that rules may name it even if it exists only at run time."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    args: tuple[str, ...] = ()
    """Further arguments that conditions may read."""


class Settings(Policy):
    """Holds what it is given and reads nothing. `load_settings` reads a project."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, str_strip_whitespace=True, hide_input_in_errors=True
    )

    folder: Annotated[Path, AfterValidator(Path.absolute)] = Field(default_factory=Path.cwd)
    data_folder: Path = Field(default=Path(".sayso"), validate_default=True)

    graph: str | None = None
    agent: AgentSettings = AgentSettings()
    agents: dict[str, AgentSettings] = Field(default_factory=dict)
    actions: dict[str, ActionSettings] = Field(default_factory=dict)
    staff_channel: str | None = None
    language: str = "en"
    """Of shared channels. A private chat is in its reader's language."""
    when_busy: Annotated[Literal["together", "one_by_one", "interrupt"], _AnyCase] = "together"
    streaming: bool = True
    limits: Limits = Limits()
    retention: Retention = Retention()

    slack_bot_token: Token | None = None
    slack_app_token: Token | None = None
    slack_signing_secret: Token | None = None
    slack_api_url: _WebAddress | None = None
    telegram_bot_token: Token | None = None
    telegram_webhook_url: _WebAddress | None = None
    telegram_webhook_secret: Token | None = None
    telegram_api_url: _WebAddress | None = None
    database_url: Annotated[SecretStr, AfterValidator(postgres_url)] | None = None
    port: Annotated[int, Field(ge=0, le=65535)] | None = None
    host: str = "0.0.0.0"
    pace: bool = True
    transcription_model: str = "whisper-1"
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _AnyCase] = "info"
    log_format: Annotated[Literal["json", "text"], _AnyCase] | None = None

    @property
    def slack_features(self) -> dict[str, bool]:
        """What the Slack app needs further scopes for."""
        approvers = [*self.default_approvers]
        for rule in self.rules:
            approvers += [*rule.approvers, *rule.escalate_to]
        # A card that would wait in a private chat goes to its approvers' direct messages too.
        invites = any(rule.escalate_to or {"", "dm"} & {*rule.send_to} for rule in self.rules)
        everyone_named = [*approvers, *self.operators, *self.access.slack, *self.access.telegram]
        return {
            "user_groups": bool(self.platform_groups(everyone_named)),
            "direct_messages": invites or bool(self.default_approvers),
            "streaming": self.streaming,
        }

    @field_validator("data_folder")
    @classmethod
    def _from_the_project(cls, path: Path, info: ValidationInfo) -> Path:
        return info.data.get("folder", Path.cwd()) / path.expanduser()

    @field_validator("staff_channel", mode="before")
    @classmethod
    def _one_chat(cls, written: object) -> str | None:
        if written is None:
            return None
        # Only Telegram's chats have numbers for ids.
        address = f"telegram:{written}" if re.fullmatch(r"-\d+", str(written)) else written
        match TypeAdapter(Destinations).validate_python(address):
            case [chat] if ":" in chat:
                return chat
        raise ValueError('give one chat, such as "slack:C0SUPPORT" or "telegram:-1001234"')

    @field_validator("language")
    @classmethod
    def _translated(cls, language: str) -> str:
        if not re.fullmatch(r"(en|zh)([-_]\w+)*", language, re.IGNORECASE):
            raise ValueError(f'Sayso does not speak {language!r}. Use "en" or "zh"')
        return language


def load_settings(folder: Path | str | None = None, **overrides: Any) -> Settings:
    """Read a project, by default the working directory. Its variables are exported, for the graph too."""
    folder = Path(folder or Path.cwd())
    export_variables(folder)
    values = {"folder": folder, **settings_from_variables(), **overrides}
    settings = settings_from_toml(read_text(folder / "sayso.toml"), **values)
    check_platforms(settings)
    return settings


def settings_from_toml(text: str, **overrides: Any) -> Settings:
    """Settings from the text of a `sayso.toml` alone."""
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SetupError(
            f'sayso.toml is not valid TOML: {error}. Set each key once, with text in "straight quotes".'
        ) from None
    refuse_misplaced(values)
    try:
        return Settings.model_validate(values | overrides)
    except ValidationError as error:
        raise explain(error, Settings) from None
