import os
import socket

import pytest

from sayso.bots.testing import call
from sayso.bots.testing.isolation import platform_variables


@pytest.fixture
def doctor(cli, project, sayso):
    os.environ.update(platform_variables(sayso.sandbox, "socket", "polling"))
    sayso.model.respond = lambda request: call("look_up_order", id="A17")

    def check(toml=""):
        (project / "sayso.toml").write_text(toml)
        result = cli("doctor")
        assert result.exit_code == ("FAIL" in result.stdout)
        return result.stdout

    return check


def failures(report):
    return [line for line in report.splitlines() if line.startswith("FAIL")]


def test_a_sound_set_up_passes_and_nothing_is_written(doctor, project, sayso, database_url):
    os.environ["DATABASE_URL"] = database_url or ""
    report = doctor(f'staff_channel = "{sayso.slack.room("staff").address}"')
    assert failures(report) == []
    assert "calls tools" in report
    assert "List people in access.telegram" in report
    assert [path.name for path in project.iterdir()] == ["sayso.toml"]


def test_every_fault_is_found_in_one_run_and_no_secret_is_shown(doctor, sayso):
    sayso.model.respond = lambda request: "I cannot use tools."
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        os.environ["DATABASE_URL"] = (
            f"postgresql://bot:hunter2hunter2@127.0.0.1:{closed.getsockname()[1]}/bot"
        )
        os.environ["TELEGRAM_BOT_TOKEN"] = "123456:hunter2"
        report = doctor('graph = "suport"\nstaff_channel = "slack:C0NOWHERE"')
    assert len(failures(report)) == 5, report
    for expected in (
        "C0NOWHERE",
        "TELEGRAM_BOT_TOKEN",
        "DATABASE_URL",
        "tool calling",
        "Did you mean support",
    ):
        assert expected in report
    assert "hunter2" not in report


def test_a_chat_on_a_platform_without_a_token_is_a_fault(doctor):
    del os.environ["TELEGRAM_BOT_TOKEN"]
    assert "Set TELEGRAM_BOT_TOKEN" in doctor("staff_channel = -1001234")


def test_a_scope_that_the_settings_need_is_asked_for(doctor, sayso):
    sayso.slack.scopes = set(sayso.sandbox.slack.scopes) - {"usergroups:read"}
    assert failures(doctor()) == []
    assert "usergroups:read" in doctor('operators = ["slack-group:S0OPS"]')


def test_a_wrong_model_key_is_named(doctor):
    os.environ["OPENAI_API_KEY"] = "wrong"
    assert "Correct OPENAI_API_KEY" in doctor()


def test_each_pause_is_listed_with_who_decides(doctor):
    assert "Pause refund: Raised by:" in doctor('graph = "support"')
