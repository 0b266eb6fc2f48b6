import json
import os
from datetime import timedelta

import pytest

from sayso.approvals.errors import SetupError
from sayso.bots.settings import Settings, load_settings, settings_from_toml

TELEGRAM = "123456789:" + "A" * 35


def refusal(project, toml="", env=""):
    (project / "sayso.toml").write_text(toml)
    (project / ".env").write_text(env)
    with pytest.raises(SetupError) as caught:
        load_settings()
    assert "\n" not in str(caught.value)
    return str(caught.value)


def test_an_empty_folder_gives_the_defaults(project):
    settings = load_settings()
    assert settings == Settings(folder=project)
    assert settings.data_folder == project / ".sayso"


def test_settings_made_in_python_ignore_the_environment():
    os.environ["PORT"] = "1234"
    assert Settings().port is None


def test_files_work_as_windows_saves_them(project):
    toml = 'graph = " support "\nstaff_channel = -1001234\n[access]\ntelegram = [4711]\n'
    toml += '[limits]\nturn_time = "5m"\nfile_bytes = "5 MB"\n'
    (project / "sayso.toml").write_text(toml, encoding="utf-8-sig", newline="\r\n")
    env = (
        f"export TELEGRAM_BOT_TOKEN = \"{TELEGRAM} \"\n  PORT=8080  # web\nSLACK_BOT_TOKEN=\nSAYSO_PACE='No'"
    )
    (project / ".env").write_text(env, encoding="utf-8-sig", newline="\r\n")

    settings = load_settings()

    assert (settings.graph, settings.staff_channel) == ("support", "telegram:-1001234")
    assert list(settings.access.telegram) == ["telegram:4711"]
    assert (settings.limits.turn_time, settings.limits.file_bytes) == (timedelta(minutes=5), 5_000_000)
    assert settings.telegram_bot_token.get_secret_value() == TELEGRAM
    assert (settings.port, settings.pace, settings.slack_bot_token) == (8080, False, None)


def test_an_empty_value_is_not_exported_to_the_graph(project):
    (project / ".env").write_text("OPENAI_BASE_URL=\nOPENAI_API_KEY=key\n")
    load_settings()
    assert "OPENAI_BASE_URL" not in os.environ
    assert os.environ["OPENAI_API_KEY"] == "key"


def test_quotes_that_a_container_runtime_leaves_in_are_dropped():
    os.environ["PORT"] = ' "8080"\r'
    assert load_settings().port == 8080


@pytest.mark.parametrize("env", ["config/dev.env", {"PORT": 3, "SAYSO_HOST": "c", "SAYSO_PACE": False}])
def test_the_process_comes_before_dotenv_and_that_before_langgraph_json(project, env):
    os.environ["PORT"] = "1"
    (project / ".env").write_text("PORT=2\nSAYSO_HOST=b\n")
    (project / "config").mkdir()
    (project / "config/dev.env").write_text("PORT=3\nSAYSO_HOST=c\nSAYSO_PACE=false\n")
    (project / "langgraph.json").write_text(json.dumps({"env": env}))
    settings = load_settings()
    assert (settings.port, settings.host, settings.pace) == (1, "b", False)


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+asyncpg"])
def test_every_spelling_of_a_postgres_address_works(scheme):
    url = Settings(database_url=f"{scheme}://bot:p%40ss@db:6432/bot?sslmode=require").database_url
    assert url.get_secret_value() == "postgresql://bot:p%40ss@db:6432/bot?sslmode=require"


@pytest.mark.parametrize(
    ("toml", "expected"),
    [
        ('grpah = "support"', "grpah is not a setting. Did you mean graph?"),
        ('[limits]\nturn-time = "1m"', "limits.turn-time is not a setting. Did you mean turn_time?"),
        (
            '[[rules]]\naction = "a"\naprovers = ["slack:U1"]',
            "rules[1].aprovers is not a setting. Did you mean approvers?",
        ),
        (
            '[agents.ops.answers]\naprove = "y"',
            "agents.ops.answers.aprove is not a setting. Did you mean approve?",
        ),
        ("[retention]\nzzz = 1", "Use one of: events, checkpoints"),
        ("[access]\nstreaming = false", "Move it above the first [heading]"),
        ('[groups]\ndefault_approvers = ["slack:U1"]', "Move it above the first [heading]"),
        ("quorum = 2", "Move it under [[rules]]"),
        ('[rules]\naction = "a"', "Start each rule with [[rules]]"),
        ('when_busy = "queue"', "when_busy should be 'together', 'one_by_one' or 'interrupt'"),
        ("[limits]\nqueue_depth = 0", "limits.queue_depth should be greater than 0"),
        ('language = "fr"', 'Use "en" or "zh"'),
        ("graph = “support”", "line 1, column 9"),
        ("port = 8000", "Set PORT in .env"),
    ],
)
def test_a_mistake_in_the_file_is_named_with_its_fix(project, toml, expected):
    assert expected in refusal(project, toml)


@pytest.mark.parametrize(
    "toml",
    [
        'slack_signing_secret = "hunter2hunter2"',
        'SLACK_BOT_TOKEN = "hunter2hunter2"',
        '[agent.options]\nkeys = ["sk-hunter2hunter2hunter2hunter2"]',
        '[agent.options]\ndb = "postgresql://bot:hunter2@db/shop"',
    ],
)
def test_secrets_in_the_file_are_refused_and_not_repeated(project, toml):
    line = refusal(project, toml)
    assert ".env" in line
    assert "hunter2" not in line


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ("SLACK_BOT_TOKEN=xoxb-hunter2", "Also set SLACK_APP_TOKEN"),
        ("SLACK_APP_TOKEN=xapp-hunter2", "without SLACK_BOT_TOKEN"),
        ("SLACK_BOT_TOKEN=xapp-hunter2\nSLACK_APP_TOKEN=xoxb-hunter2", "Move it to SLACK_APP_TOKEN"),
        (f"SLACK_BOT_TOKEN={TELEGRAM}", "Move it to TELEGRAM_BOT_TOKEN"),
        ("SLACK_BOT_TOKEN=xoxp-hunter2\nSLACK_SIGNING_SECRET=s", "a Slack user token"),
        ("TELEGRAM_BOT_TOKEN=1:hunter2 more", "TELEGRAM_BOT_TOKEN: holds a space"),
        ("TELEGRAM_BOT_TOKEN=1:a\nTELEGRAM_WEBHOOK_URL=https://a.example", "needs TELEGRAM_WEBHOOK_SECRET"),
        ("TELEGRAM_WEBHOOK_SECRET=hunter2+/=", "letters, digits"),
        ("SLACK_API_URL=localhost:9000", "Start it with https://"),
        ("DATABASE_URL=mysql://bot:hunter2@db/bot", "must start with postgresql://"),
        ("DATABASE_URL=postgresql://bot:a@hunter2@db/bot", "%40"),
        ("DATABASE_URL=postgresql://bot:hunter2/bot", "not a database address"),
        ("PORT=http", "PORT must be a whole number"),
        ('PORT=1\n\nSLACK_BOT_TOKEN="hunter2', ".env, line 3"),
        ("SLACK_BOT_TOKEN: hunter2", ".env, line 1"),
        ("SLACK_BOT_TOKEN=\nxoxb-hunter2", ".env, line 2"),
    ],
)
def test_a_mistake_in_the_variables_is_named_without_their_values(project, env, expected):
    line = refusal(project, env=env)
    assert expected in line
    assert "hunter2" not in line
    assert TELEGRAM not in line


@pytest.mark.parametrize("name", [".env", "sayso.toml"])
def test_another_encoding_is_refused_by_name(project, name):
    (project / name).write_text("# Notepad's Unicode\n", encoding="utf-16")
    with pytest.raises(SetupError, match=f"{name} is not UTF-8"):
        load_settings()


def test_a_misspelt_variable_is_pointed_out(project, caplog):
    (project / ".env").write_text("TELEGRAM_TOKEN=1:a\n")
    load_settings()
    assert "Did you mean TELEGRAM_BOT_TOKEN?" in caplog.text


def test_overrides_win_and_secrets_stay_out_of_the_repr():
    settings = settings_from_toml('graph = "support"', graph="planner", telegram_bot_token=TELEGRAM)
    assert settings.graph == "planner"
    assert TELEGRAM not in repr(settings)
