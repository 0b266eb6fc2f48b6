import json
import subprocess
import sys
from urllib.parse import parse_qs, urlsplit

import pytest

from sayso.adapters.slack.manifest import BASE_SCOPES, creation_link, manifest, scopes
from sayso.approvals.errors import SetupError
from sayso.sandbox import Sandbox
from tests.adapters.rig import slack_adapter

NO_EXTRAS = {"user_groups": False, "direct_messages": False, "streaming": False}


@pytest.fixture
async def slack():
    async with Sandbox() as sandbox:
        yield sandbox.slack


@pytest.mark.parametrize(
    ("feature", "scope"),
    [("user_groups", "usergroups:read"), ("direct_messages", "im:write"), ("streaming", "assistant:write")],
)
def test_each_feature_adds_just_its_scope(feature, scope):
    app = manifest("Sayso", request_url=None, **NO_EXTRAS | {feature: True})
    assert set(app["oauth_config"]["scopes"]["bot"]) == {*BASE_SCOPES, scope}
    assert app["settings"]["socket_mode_enabled"]


def test_over_http_everything_goes_to_one_address_and_the_link_holds_the_manifest():
    url = "https://bot.example.com/slack/events"
    app = manifest("R&D 助手", request_url=url, **NO_EXTRAS)
    assert (json.dumps(app).count(url), app["settings"]["socket_mode_enabled"]) == (3, False)
    assert json.loads(parse_qs(urlsplit(creation_link(app)).query)["manifest_json"][0]) == app


@pytest.mark.parametrize(("name", "url", "cause"), [("n" * 36, None, "35"), ("n", "http://a", "https")])
def test_a_manifest_that_slack_would_refuse_is_refused(name, url, cause):
    with pytest.raises(ValueError, match=cause):
        manifest(name, request_url=url, **NO_EXTRAS)


def test_the_manifest_does_not_import_bolt():
    code = "import sys, sayso.adapters.slack.manifest; sys.exit('slack_sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("options", "named"), [({}, "SLACK_SIGNING_SECRET"), ({"app_token": "xapp-wrong"}, "SLACK_APP_TOKEN")]
)
async def test_without_a_way_to_get_events_the_start_stops(slack, options, named):
    with pytest.raises(SetupError, match=named):
        await slack_adapter(slack, **options).connect(None, [])


async def test_a_passing_fault_does_not_stop_the_start(slack):
    slack.fail("auth.test", "500")
    adapter = slack_adapter(slack, signing_secret="secret")
    await adapter.connect(None, [])
    await adapter.close()
    assert [call.error for call in slack.calls] == ["internal_error", ""]


async def test_diagnosis_names_the_missing_scopes_that_are_needed(slack):
    slack.scopes -= {"files:write", "usergroups:read", "im:write"}
    needed = scopes(**NO_EXTRAS | {"user_groups": True})
    findings = await slack_adapter(slack, app_token=slack.app_token, scopes=needed).diagnose([])
    (problem,) = [finding for finding in findings if not finding.ok]
    assert problem.detail == "missing files:write, usergroups:read"
    assert "reinstall" in problem.fix
