import pytest
from fastmcp import Context, FastMCP
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain.mcp import MCPAdapter
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from mcp.types import ElicitRequest, ElicitRequestFormParams, ElicitRequestURLParams, InputRequiredResult

from sayso.approvals.forms import FormErrors
from sayso.approvals.pauses import ABANDON, answer_to, questions_of
from sayso.approvals.question import Decision, Pause
from tests.approvals.rig import APPROVE, REJECT, Run, calling, edit

MODES = pytest.mark.parametrize("mode", ["batched", "per_call"])


def gated(mode, *amounts, allowed=("approve", "edit", "reject", "respond")):
    paid = []

    @tool
    def refund(amount: int, note: str = "") -> str:
        """Refund."""
        paid.append(amount)
        return "paid"

    gate = HumanInTheLoopMiddleware({"refund": {"allowed_decisions": list(allowed)}}, interrupt_mode=mode)
    model = calling([("refund", {"amount": amount}, str(amount)) for amount in amounts])
    agent = create_agent(model, [refund], middleware=[gate], checkpointer=InMemorySaver())
    return Run(agent).send({"messages": "go"}), paid


def heard(run):
    return " ".join(message.text for message in run.state["messages"] if message.type == "tool")


@MODES
def test_approve_runs_the_call_as_shown(mode):
    run, paid = gated(mode, 900)
    assert (run.question.action, run.question.args, run.question.description) == (
        "refund",
        {"amount": 900, **({"note": ""} if mode == "per_call" else {})},
        "",
    )
    run.decide(APPROVE)
    assert paid == [900]


@MODES
def test_reject_runs_nothing_and_the_agent_hears_why(mode):
    run, paid = gated(mode, 900)
    assert "Too much" in heard(run.decide(Decision("reject", note="Too much")))
    assert paid == []


@MODES
def test_an_edit_runs_and_langchain_tells_the_agent(mode):
    run, paid = gated(mode, 900)
    assert '{"amount": 1200}' in heard(run.decide(edit(run.question, {"amount": "1,200"})))
    assert paid == [1200]


def test_per_call_forms_come_from_the_tools_own_schema():
    run, _paid = gated("per_call", 900)
    with pytest.raises(FormErrors, match="whole number"):
        edit(run.question, {"amount": "1.5"})
    assert edit(run.question, {"note": "late"}).args == {"amount": 900, "note": "late"}


def test_a_batch_is_one_question_a_call_answered_by_position():
    run, paid = gated("batched", 1, 2, 3)
    run.decide(REJECT, APPROVE, edit(run.questions[2], {"amount": "30"}))
    assert sorted(paid) == [2, 30]


@MODES
def test_decisions_that_the_gate_does_not_allow_are_never_sent(mode):
    run, _paid = gated(mode, 900, allowed=["approve"])
    assert not run.question.can_edit
    assert run.answer(REJECT) is ABANDON
    assert run.answer(Decision("approve", {"amount": 1}, edited=True)) is ABANDON
    assert gated(mode, 900, allowed=["reject"])[0].answer(APPROVE) is ABANDON


@MODES
def test_a_gate_that_allows_only_edits_gets_one(mode):
    run, paid = gated(mode, 900, allowed=["edit"])
    assert (run.question.can_approve, run.question.can_edit) == (False, True)
    run.decide(edit(run.question, {"amount": "5"}))
    assert paid == [5]


@MODES
def test_respond_only_is_a_typed_question(mode):
    run, paid = gated(mode, 900, allowed=["respond"])
    assert run.question.kind == "text"
    assert heard(run.decide(edit(run.question, {"Answer": "Blue"}))) == "Blue"
    assert paid == []


def inbox(*allowed):
    config = {f"allow_{name}": name in allowed for name in ("accept", "edit", "respond", "ignore")}
    return Pause("1", "gate", [{"action_request": {"action": "send", "args": {"to": "a"}}, "config": config}])


@pytest.mark.parametrize(
    ("allowed", "decision", "expected"),
    [
        (["accept"], APPROVE, {"type": "accept", "args": {"action": "send", "args": {"to": "a"}}}),
        (
            ["accept", "edit"],
            Decision("approve", {"to": "b"}, True),
            {"type": "edit", "args": {"action": "send", "args": {"to": "b"}}},
        ),
        (["accept", "ignore", "respond"], REJECT, {"type": "ignore", "args": None}),
        (
            ["accept", "ignore", "respond"],
            Decision("reject", note="yes"),
            {"type": "response", "args": "A person rejected this, so do not do it. Reason: yes"},
        ),
        (["respond"], Decision("approve", {"answer": "Hi"}), {"type": "response", "args": "Hi"}),
    ],
)
def test_agent_inbox_answers(allowed, decision, expected):
    assert answer_to(inbox(*allowed), [decision]) == [expected]


def test_agent_inbox_with_no_way_to_refuse_is_abandoned():
    assert questions_of(inbox("accept"))[0].action == "send"
    assert answer_to(inbox("accept"), [REJECT]) is ABANDON


async def test_mcp_elicitation_reaches_a_real_server():
    server, received = FastMCP("booking"), {}

    def form(message, **properties):
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        return ElicitRequest(params=ElicitRequestFormParams(message=message, requested_schema=schema))

    @server.tool
    async def book(ctx: Context) -> str | InputRequiredResult:
        if ctx.input_responses:
            received.update({key: (one.action, one.content) for key, one in ctx.input_responses.items()})
            return "booked"
        visit = ElicitRequestURLParams(message="Sign in", url="https://example.com/in")
        return InputRequiredResult(
            input_requests={
                "party": form(
                    "How many?", guests={"type": "integer"}, vegan={"type": "boolean", "default": False}
                ),
                "sure": form("Book it?", confirm={"type": "boolean"}),
                "extra": form("Add wine?"),
                "login": ElicitRequest(params=visit),
            }
        )

    async with MCPAdapter(server) as adapter:
        agent = create_agent(
            calling([("book", {}, "1")]), await adapter.list_tools(), checkpointer=InMemorySaver()
        )
        run = await Run(agent).asend({"messages": "go"})
        party, _sure, _extra, login = run.questions
        assert [question.kind for question in run.questions] == ["form", "approval", "approval", "choice"]
        assert login.args == {"url": "https://example.com/in"}
        await run.asend(
            run.command(edit(party, {"guests": " 4 "}), APPROVE, REJECT, edit(login, {"Answer": "Done"}))
        )
    assert received == {
        "party": ("accept", {"guests": 4, "vegan": False}),
        "sure": ("accept", {"confirm": True}),
        "extra": ("decline", None),
        "login": ("accept", None),
    }
