import socket
import threading
from email import message_from_bytes, policy
from pathlib import Path

import pytest
import uvicorn
from aiosmtpd.controller import Controller

from sayso.bots.testing import call
from tests.graphs import mcp_server
from tests.shapes.cast import answers, edit_and_approve

EXAMPLES = Path(__file__).parents[2] / "examples"
DRAFT = {"to": "pat@example.com", "subject": "Lunch", "body": "Noon?"}


def start(sayso, name, **arguments):
    return sayso.start(f"{name}.py:create_graph", folder=EXAMPLES, **arguments)


def repeat_the_result(request):
    return request.last


class MailServer:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.env = {
            "SMTP_HOST": "127.0.0.1",
            "SMTP_PORT": str(self.port),
            "EMAIL_FROM": "Bot <bot@example.com>",
        }
        self.received = []

    async def handle_DATA(self, server, session, envelope):
        self.received.append((envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default)))
        return "250 OK"


@pytest.fixture
def mail(monkeypatch):
    monkeypatch.delenv("SMTP_USER", raising=False)
    server = MailServer()
    controller = Controller(server, hostname="127.0.0.1", port=server.port, server_hostname="localhost")
    controller.start()
    yield server
    controller.stop()


def test_an_email_is_sent_once_as_it_was_approved(sayso, mail):
    sayso.model.script(call("send_email", **DRAFT), call("send_email", **DRAFT | {"body": "One o'clock?"}))
    sayso.model.respond = repeat_the_result
    start(sayso, "email_bot", env=mail.env)
    alice = sayso.slack("alice")

    alice.say("Ask Pat to lunch")
    alice.fill(alice.sees("Noon?", button="Approve"), "Later", button="Reject with reason")
    card = alice.sees("One o'clock?", button="Approve")
    assert sayso.model.requests[-1].last == "Not sent. Feedback: Later"
    sayso.restart()
    assert alice.fill(card, {"to": "sam@example.com, eve@example.com"})
    assert mail.received == []
    edit_and_approve(alice, card, {"to": "sam@example.com"})

    alice.sees("Sent to sam@example.com")
    ((recipients, message),) = mail.received
    assert (recipients, message["Subject"]) == (["sam@example.com"], "Lunch")
    assert message.get_content().strip() == "One o'clock?"


def test_with_no_mail_server_an_email_comes_back_as_a_file_and_bad_drafts_reach_a_limit(sayso):
    sayso.model.script(call("send_email", **DRAFT), "Here it is.")
    sayso.model.respond = lambda request: call("send_email", **DRAFT | {"to": "nobody"})
    start(sayso, "email_bot", env={"SMTP_HOST": ""})
    alice = sayso.telegram("alice")

    alice.say("Ask Pat to lunch")
    alice.press("Approve", alice.sees("Noon?", button="Approve"))
    alice.sees("Here it is.")
    (file,) = [file for message in alice.messages for file in message.files]
    assert message_from_bytes(file.data)["To"] == "pat@example.com"

    alice.say("And ask nobody")
    alice.sees("limit")
    assert len(sayso.model.requests) == 2 + 5


def test_a_story_is_edited_rewound_and_finished(sayso):
    sayso.model.script("Dawn.", "Noon.", "Dusk.", "Rain.", "Storm.", "Calm.")
    start(sayso, "story_bot")
    alice = sayso.telegram("alice")

    alice.say("A day at sea")
    edit_and_approve(alice, alice.sees("Dawn.", button="Approve"), "Sunrise.")
    alice.press("Approve", alice.sees("Noon.", button="Approve"))
    alice.press("Reject", alice.sees("Dusk.", button="Approve"))
    question = alice.sees("Where shall I go on?", button="Rewrite from chapter 2")
    sayso.restart()
    alice.press("Rewrite from chapter 2", question)
    alice.fill(alice.sees("Rain.", button="Approve"), "More wind", button="Reject with reason")
    alice.press("Approve", alice.sees("Storm.", button="Approve"))
    alice.press("Approve", alice.sees("Calm.", button="Approve"))

    alice.sees("3 of its 3 chapters")
    (file,) = [file for message in alice.messages for file in message.files]
    assert file.data.decode() == "## Chapter 1\n\nSunrise.\n\n## Chapter 2\n\nStorm.\n\n## Chapter 3\n\nCalm."
    rewriting = sayso.model.requests[4].last
    assert "Sunrise." in rewriting and "More wind" in rewriting and "Noon." not in rewriting


def test_a_story_stops_at_its_limit_of_drafts(sayso):
    sayso.model.respond = lambda request: f"Draft {len(sayso.sandbox.model.requests)}."
    start(sayso, "story_bot")
    alice = sayso.slack("alice")

    alice.say("A day at sea")
    for number in range(1, 13):
        alice.fill(alice.sees(f"Draft {number}.", button="Approve"), "No", button="Reject with reason")

    sayso.settle()
    assert answers(alice) == ["I stopped at the limit of 12 drafts. The story has 0 of its 3 chapters."]


def test_operations_read_freely_change_only_with_approval_and_stop_at_the_step_limit(sayso):
    sayso.model.script(call("list_services"), call("restart_service", name="checkout"), call("list_services"))
    sayso.model.respond = repeat_the_result
    start(sayso, "operations_bot", env={"OPS_MCP_URL": ""})
    alice = sayso.slack("alice")

    alice.say("Is anything down?")
    card = alice.sees("restart_service", button="Approve")
    assert sayso.model.requests[-1].last == "checkout is down, search is up"
    sayso.restart()
    alice.press("Approve", card)
    alice.sees("checkout is up, search is up")

    sayso.model.respond = lambda request: call("list_services", attempt=len(request.messages))
    alice.say("Keep watching")
    alice.sees("I stopped after 10 steps")


@pytest.fixture
def remote_server():
    """Its address, and the Authorization headers that it has received."""
    tools, received = mcp_server.server.streamable_http_app(), set()

    async def app(scope, receive, send):
        received.update(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await tools(scope, receive, send)

    server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        serving = threading.Thread(target=server.run, args=([listener],))
        serving.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", received
        server.should_exit = True
        serving.join()


def test_operations_use_the_server_and_the_token_that_are_set(remote_server, sayso):
    url, received = remote_server
    sayso.model.script(call("get_status"), call("restart", service="billing"), "Left alone.")
    env = {"OPS_MCP_URL": url, "OPS_MCP_TOKEN": "letmein", "OPS_READ_ONLY": "get_status"}
    start(sayso, "operations_bot", env=env)
    alice = sayso.telegram("alice")

    alice.say("Restart billing")
    alice.press("Reject", alice.sees("billing", button="Approve"))

    alice.sees("Left alone.")
    assert received == {b"Bearer letmein"} and "billing" not in mcp_server.restarted
