import json
import logging
import os

import pytest

from sayso.bots.logs import configure_logging
from sayso.bots.settings import Settings

log = logging.getLogger("sayso.bots.example")


def test_a_record_is_one_line_of_json_with_its_fields_and_without_message_text(capsys):
    configure_logging(Settings())
    log.info("Turn %s", "ended", extra={"action": "turn_ended", "conversation": 7, "text": "my address"})
    record = json.loads(capsys.readouterr().err)
    assert record.pop("time").endswith("+00:00")
    assert record == {
        "level": "info",
        "logger": "sayso.bots.example",
        "message": "Turn ended",
        "action": "turn_ended",
        "conversation": 7,
    }


def test_debug_adds_message_text_and_leaves_libraries_quiet(capsys):
    configure_logging(Settings(log_level="DEBUG"))
    logging.getLogger("httpx").info("POST /sendMessage")
    log.debug("Received", extra={"text": "my address"})
    assert json.loads(capsys.readouterr().err)["text"] == "my address"


@pytest.mark.parametrize("log_format", ["json", "text"])
@pytest.mark.parametrize("logger", ["sayso.bots", "dbos", "telegram.ext"])
def test_no_secret_reaches_a_message_a_field_or_a_traceback(capsys, log_format, logger):
    os.environ["STRIPE_API_KEY"] = "stripe-hunter2"
    database = "postgresql://bot:hunter2%22db@db/bot"
    configure_logging(
        Settings(slack_signing_secret="sign-hunter2", database_url=database, log_format=log_format)
    )
    leak = (
        f'{database} hunter2"db sign-hunter2 stripe-hunter2 xoxb-1-hunter2 redis://:hunter2@cache '
        f"https://api.telegram.org/bot123456789:hunter2{'A' * 28}/getMe"
    )
    try:
        raise RuntimeError("outer") from ValueError(leak)
    except RuntimeError:
        logging.getLogger(logger).exception("Failed: %s", leak, extra={"cause": [leak]})
    written = capsys.readouterr().err
    assert "hunter2" not in written
    assert written.count("https://api.telegram.org/bot[redacted]/getMe") == 3


def test_a_name_cannot_forge_a_line_or_drive_the_terminal(capsys):
    configure_logging(Settings(log_format="text"))
    log.warning("Refused %s", "Eve\n12:00:00 INFO approved\x1b[2J", extra={"request": 3})
    assert capsys.readouterr().err.endswith("Refused Eve\\x0a12:00:00 INFO approved\\x1b[2J  request=3\n")
