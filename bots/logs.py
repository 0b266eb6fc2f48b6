"""Structured logs: JSON Lines for a collector, short lines for a terminal, and no secret in either."""

import json
import logging
import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from .redaction import MIN_SECRET_LENGTH, find_environment_secrets, redact

if TYPE_CHECKING:
    from .settings import Settings

_BUILT_IN_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_CONTROL = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160))}
_CONTROL_IN_TRACEBACKS = {code: escape for code, escape in _CONTROL.items() if chr(code) != "\n"}


def configure_logging(settings: Settings) -> None:
    """Send all of the process's logs to standard error. Only a program's entry point should call this."""
    as_json = settings.log_format == "json" if settings.log_format else not sys.stderr.isatty()
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(secrets_of(settings), as_json, with_text=settings.log_level == "debug"))
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    # Below WARNING, libraries log whole payloads and request URLs.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("sayso").setLevel(level)
    logging.captureWarnings(True)
    # DBOS installs a handler of its own, which would not redact, unless its logger has one already.
    dbos = logging.getLogger("dbos")
    dbos.handlers, dbos.propagate = [handler], False
    sys.excepthook = lambda kind, error, traceback: logging.getLogger("sayso").critical(
        "Stopped by an error", exc_info=(kind, error, traceback), extra={"action": "crash"}
    )


def secrets_of(settings: Settings) -> list[str]:
    """Sayso's own secrets and those of the graph's variables, longest first."""
    own = (
        settings.slack_bot_token,
        settings.slack_app_token,
        settings.slack_signing_secret,
        settings.telegram_bot_token,
        settings.telegram_webhook_secret,
    )
    secrets = {secret.get_secret_value() for secret in own if secret}
    secrets |= find_environment_secrets().keys()
    if settings.database_url:
        found = re.findall(r"://[^:/]*:([^@]+)@|password=([^&]+)", settings.database_url.get_secret_value())
        passwords = {"".join(groups) for groups in found} - {"postgres"}
        secrets |= passwords | {unquote(password) for password in passwords}
    return sorted((secret for secret in secrets if len(secret) >= MIN_SECRET_LENGTH), key=len, reverse=True)


class _Formatter(logging.Formatter):
    def __init__(self, secrets: Sequence[str], as_json: bool, *, with_text: bool) -> None:
        super().__init__()
        self._secrets = secrets
        self._as_json = as_json
        self._skipped = _BUILT_IN_FIELDS if with_text else {*_BUILT_IN_FIELDS, "text"}

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC)
        message = self._clean(record.getMessage())
        extra = {key: self._clean(value) for key, value in vars(record).items() if key not in self._skipped}
        traceback = self._clean(self.formatException(record.exc_info)) if record.exc_info else ""
        if self._as_json:
            head = {
                "time": time.isoformat(timespec="milliseconds"),
                "level": record.levelname.lower(),
                "logger": record.name,
                "message": message,
            }
            return json.dumps(head | extra | ({"traceback": traceback} if traceback else {}))
        fields = "".join(f"  {key}={value}" for key, value in extra.items())
        line = f"{time.astimezone():%H:%M:%S} {record.levelname:<7} {message}{fields}".translate(_CONTROL)
        return f"{line}\n{traceback.translate(_CONTROL_IN_TRACEBACKS)}".rstrip()

    def _clean(self, value: Any) -> Any:
        return value if isinstance(value, int | float | None) else redact(str(value), self._secrets)
