import json
import subprocess
import sys
from importlib.metadata import version

import pytest

from sayso.bots.settings import load_settings, settings_from_toml
from sayso.graphs import BUILT_IN

RULES = """
default_approvers = ["slack:U0LEAD"]
[people]
dana = ["slack:U02DANA", "telegram:5150"]
[groups]
finance = ["dana", "slack:U03OMAR"]
[[rules]]
action = "refund"
when = "args.amount > 500"
approvers = ["finance"]
quorum = 2
send_to = "slack:C0FINANCE"
expire_after = "3d"
"""


def test_help_loads_no_heavy_library():
    code = "import sys, sayso.bots.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"langgraph", "pydantic", "sqlalchemy", "slack_sdk", "telegram"} & set(loaded.split())


def test_version(cli):
    assert cli("--version").stdout == f"sayso {version('sayso')}\n"


@pytest.mark.parametrize(
    ("env", "expected"),
    [
        ("", "No platform is set up"),
        ("SLACK_BOT_TOKEN=xoxb-1\nSLACK_SIGNING_SECRET=s", "Set PORT"),
        ("PORT=eighty", "PORT must be a whole number"),
    ],
)
def test_run_stops_with_one_line_when_it_cannot_start(cli, project, env, expected):
    (project / ".env").write_text(env)
    result = cli("run")
    assert result.exit_code == 1
    assert expected in result.stderr
    assert result.output.count("\n") == 1


def test_graphs_lists_each_built_in_graph(cli):
    assert [line.split()[0] for line in cli("graphs").stdout.splitlines()] == list(BUILT_IN)


def test_a_graph_is_drawn_without_a_model_key(cli):
    drawing = cli("graphs", "planner").stdout
    assert "graph TD" in drawing
    assert "__start__ -->" in drawing


def test_init_writes_a_project_whose_tests_pass(cli, project):
    cli("init", "bot")
    (project / "bot/.env").write_bytes((project / "bot/.env.example").read_bytes())
    assert load_settings(project / "bot").graph == "agent.py:graph"
    run = subprocess.run([sys.executable, "-m", "pytest", "-q"], cwd="bot", capture_output=True, text=True)
    assert "6 passed" in run.stdout, run.stdout


def test_the_examples_in_the_new_settings_file_work_when_uncommented(cli, project):
    cli("init")
    lines = (project / "sayso.toml").read_text().splitlines()
    text = "\n".join(line.removeprefix("# ") if "=" in line or "[" in line else line for line in lines)
    assert settings_from_toml(text).rules[0].quorum == 2


def test_init_leaves_an_existing_project_as_it_is(cli, project):
    mine = {"agent.py": "mine", ".gitignore": ".env\n"}
    for name, text in mine.items():
        (project / name).write_text(text)
    assert "Add .sayso/ to your .gitignore" in cli("init").stdout
    assert {name: (project / name).read_text() for name in mine} == mine
    assert not (project / "test_agent.py").exists()
    assert load_settings().graph is None


@pytest.mark.parametrize(
    ("toml", "optional"),
    [
        ("streaming = false", set()),
        ("", {"assistant:write"}),
        ('streaming = false\ndefault_approvers = ["slack-group:S0FIN"]', {"usergroups:read", "im:write"}),
    ],
)
def test_the_manifest_asks_only_for_the_scopes_that_the_settings_need(cli, project, toml, optional):
    (project / "sayso.toml").write_text(toml)
    result = cli("slack-manifest")
    scopes = json.loads(result.stdout)["oauth_config"]["scopes"]["bot"]
    assert {"assistant:write", "usergroups:read", "im:write"} & set(scopes) == optional
    assert "https://api.slack.com/apps?new_app=1" in result.stderr


@pytest.mark.parametrize(
    "url", ["https://bot.example", "https://bot.example/", "https://bot.example/slack/events"]
)
def test_the_manifest_takes_the_bots_address_with_or_without_its_path(cli, url):
    settings = json.loads(cli("slack-manifest", "--url", url).stdout)["settings"]
    assert settings["event_subscriptions"]["request_url"] == "https://bot.example/slack/events"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (
            ['{"amount": 900}'],
            ["args.amount > 500 is true", "2 of: finance", "slack:C0FINANCE", "after 3 days"],
        ),
        (["amount=400", "order=A1"], ["is false", "1 of: slack:U0LEAD"]),
        (['amount="600"'], ["cannot be evaluated", "2 of: finance"]),
        (["--requester", "dana"], ["cannot be evaluated", "2 of: finance"]),
        (["{amount: 900}"], ["not valid JSON"]),
        (["900"], ["Write name=value"]),
    ],
)
def test_explain_says_which_rule_applies_and_why(cli, project, arguments, expected):
    (project / "sayso.toml").write_text(RULES)
    output = cli("rules", "explain", "refund", *arguments).output
    assert [part for part in expected if part not in output] == []


def test_an_operators_command_in_the_wrong_folder_creates_nothing(cli, project):
    assert "There is no data" in cli("requests", "list").stderr
    assert list(project.iterdir()) == []
