"""Rules fail closed: no spelling, payload or omitted argument gets a request past one."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, wrap_tool_call
from langgraph.types import interrupt
from pydantic import BaseModel, Field

from sayso.approvals import approve
from sayso.approvals.errors import SetupError
from sayso.bots.testing import call
from tests.e2e.bank import model
from tests.hosting.graphs import chain

DANA = "slack:U0DANA"


def build_rule(action, when=None, approver=DANA):
    return f'[[rules]]\naction = "{action}"\napprovers = ["{approver}"]\n' + (
        f"when = '{when}'\n" if when else ""
    )


def build_agent(tool, *, is_gated=True):
    gates = [HumanInTheLoopMiddleware({tool.__name__: True})] * is_gated
    return create_agent(model(), [tool], middleware=gates)


class Options(BaseModel):
    fee: int = 30
    copies: list[str] = Field(default_factory=lambda: ["all@example.com"])


def refund(order: str, options: Options, amount: float = 900, note: str = None) -> str:  # noqa: RUF013
    """Refund an order."""
    return f"Refunded {amount}."


def wire(amount: int) -> str:
    """Wire an amount."""
    return str(interrupt({"action": "confirm"}) == "yes")


def execute_change(state):
    if interrupt({"action": state["messages"][-1].text, "target": "billing"}):
        approve(state["messages"][-1].text, {})


@pytest.fixture
def assert_dana_decides(sayso):
    def check(graph, toml, text="Go"):
        alice, dana = sayso.slack("alice"), sayso.slack("dana", id="U0DANA")
        sayso.start(graph, toml=toml)
        alice.say(text)
        card = dana.sees(button="Approve")
        sayso.settle()
        for message in alice.messages:
            if "Approve" in message.labels:
                alice.press("Approve", message)
        sayso.settle()
        assert "Approve" in card.now.labels
        return dana, card

    return check


@pytest.mark.parametrize("action", ["wire", "WIRE", "Confirm", "w*"])
def test_a_rule_matches_the_tool_or_the_payloads_action_in_any_case(sayso, assert_dana_decides, action):
    sayso.model.script(call("wire", amount=900))
    assert_dana_decides(
        build_agent(wire, is_gated=False), build_rule(action, "has(args.amount) && args.amount > 500")
    )


@pytest.mark.parametrize("action", ["execute_change", "operations"])
def test_a_lenient_rule_for_the_payloads_action_does_not_hide_one_for_the_node(assert_dana_decides, action):
    toml = "[actions.read]\n" + build_rule("read", approver="requester") + build_rule(action)
    assert_dana_decides(chain(("operations", chain(execute_change))), toml, "read")


@pytest.mark.parametrize(
    "when", ["has(args.amount) && args.amount > 500", "has(args.options.copies) && args.options.fee > 0"]
)
def test_cards_and_rules_see_the_defaults_of_omitted_arguments(sayso, assert_dana_decides, when):
    sayso.model.script(call("refund", order="A1", options={}))
    sayso.model.respond = lambda request: request.last
    dana, card = assert_dana_decides(build_agent(refund), build_rule("refund", when))
    assert all(text in card.text for text in ("900", "30", "all@example.com"))
    assert dana.fill(card, {"amount": "600"}) == {}
    dana.press("Approve", dana.sees("900 → 600", button="Approve"))
    sayso.slack("alice").sees("Refunded 600")


@wrap_tool_call
async def review_around_call(request, handler):
    interrupt({"question": "Run it?"})
    return await handler(request)


@after_model
def review_after_model(state, runtime):
    for each in state["messages"][-1].tool_calls:
        interrupt({"question": "Run it?", "tool_call": each})


@pytest.mark.parametrize(
    "options",
    [
        {"middleware": [review_around_call]},
        {"middleware": [review_after_model]},
        {"interrupt_before": ["tools"]},
    ],
)
def test_a_rule_for_a_tool_applies_to_a_pause_about_its_call(sayso, assert_dana_decides, options):
    sayso.model.script(call("refund", order="A1", options={}, amount=900))
    graph = create_agent(model(), [refund], **options)
    assert_dana_decides(graph, build_rule("refund", "has(args.amount) && args.amount > 500"))


def test_an_edit_that_adds_a_key_does_not_get_past_a_condition(sayso):
    def pay(state):
        response = interrupt({"amount": 40})
        if response["approved"]:
            return {"messages": [("ai", f"Paid {response.get('new_amount', 40)}")]}

    alice, dana = sayso.slack("alice"), sayso.slack("dana", id="U0DANA")
    sayso.start(chain(pay), toml=build_rule("pay", "args.amount > 500"))
    alice.say("Pay")
    assert alice.fill(alice.sees(button="Edit"), "900000") == {}
    assert "900000" in dana.sees(button="Approve").text


@pytest.mark.parametrize(
    ("graph", "toml", "message"),
    [
        (lambda: build_agent(refund), build_rule("refnud"), "'refnud'.*Did you mean 'refund'"),
        (lambda: build_agent(refund), build_rule("refunds*"), "Did you mean 'refund'"),
        (lambda: build_agent(refund), build_rule("refund", "has(args.ammount)"), "Did you mean 'amount'"),
        (lambda: build_agent(refund), build_rule("*", 'args["Amount"] > 5'), "Did you mean 'amount'"),
        (
            lambda: build_agent(refund),
            build_rule("refund", "args.zone > 1") + "[actions.refund]",
            'args = ."zone".',
        ),
        (lambda: chain(execute_change), build_rule("restart"), r"\[actions.restart\]"),
        (
            lambda: chain(execute_change),
            build_rule("execute_change", '"targt" in args'),
            "Did you mean 'target'",
        ),
        (
            lambda: chain(execute_change, ("send", lambda state: {})),
            build_rule("send"),
            "no pause has that name",
        ),
    ],
)
def test_a_name_that_the_graph_cannot_have_stops_start_up(sayso, graph, toml, message):
    with pytest.raises(SetupError, match=message):
        sayso.start(graph(), toml=toml)


def test_a_declared_action_may_exist_only_at_run_time(assert_dana_decides):
    toml = "[actions.restart]\n" + build_rule("restart", 'args.target == "args.other" || args.zone > 1')
    assert_dana_decides(chain(execute_change), toml, "Restart")


def test_a_value_that_a_checkpoint_changes_is_never_run_as_something_else(sayso):
    patterns = []

    def delete_files(pattern: str) -> str:
        """Delete files."""
        patterns.append(pattern)
        return "caf\udce9"

    sayso.model.script(call("delete_files", pattern="report\udce9.csv"), "Finished.")
    sayso.start(build_agent(delete_files))
    alice = sayso.slack("alice")
    alice.say("Delete it")
    alice.press("Approve", alice.sees("U+DCE9", button="Approve"))
    card = alice.sees("→ report?.csv", button="Approve")
    assert patterns == []
    alice.press("Approve", card)
    alice.sees("Finished.")
