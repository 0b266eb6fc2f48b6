import asyncio
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from decimal import Decimal

import pytest
import sqlalchemy as sa
from langchain_core.tools import ToolException

from sayso.approvals import speaking_as
from sayso.approvals.background import drop_action, run_action
from sayso.approvals.errors import SetupError
from sayso.approvals.question import Question
from sayso.bots.storage.database import Database
from sayso.graphs import create_support
from sayso.graphs.support import Order, RefundDeclined, SampleShop, tables
from sayso.sandbox import call
from tests.graphs.chat import ANA, BEN, Chat, prompt_of, role_of


class Till:
    """A shop that checks nothing, so every limit that holds is the graph's."""

    def __init__(self, refunded_elsewhere=0):
        self.paid, self.faults = {}, []
        self.customers = {ANA.account: "ana", BEN.account: "ben"}
        self.refunded_elsewhere = Decimal(refunded_elsewhere)

    @property
    def amounts(self):
        return [str(amount) for amount in self.paid.values()]

    async def customer_of(self, account):
        return self.customers.get(account)

    async def link(self, account, token):
        if token == "tok_123":
            self.customers[account] = "ana"
        return token == "tok_123"

    async def orders_of(self, customer):
        refunded = sum(self.paid.values(), self.refunded_elsewhere)
        return [Order("A1", "Laptop", Decimal("1000.00"), refunded)] if customer == "ana" else []

    async def refund(self, order, amount, *, reason, key):
        fault = self.faults.pop() if self.faults else None
        if not isinstance(fault, RefundDeclined):
            self.paid.setdefault(key, amount)
        if fault:
            raise fault


def clerk(request):
    """Asks for exactly what it is told, as `ORDER AMOUNT…`, and repeats the tool's result."""
    if role_of(request) != "refunds":
        return call("transfer_to_refunds")
    if request.after_tool:
        return request.last
    order, *amounts = request.last.split()
    return [call("refund", order_id=order, amount=amount) for amount in amounts]


@pytest.fixture
def till(model):
    model.respond = clerk
    return Till()


@pytest.fixture
def engine(database_url, tmp_path):
    database = Database(database_url, tmp_path)
    yield database.engine
    database.close()


async def file(chat, text):
    await chat.say(text)
    question = Question(
        **{name: chat.question[name] for name in Question.__dataclass_fields__.keys() & chat.question}
    )
    assert (await chat.decide("filed")).startswith("Filed")
    return question


async def test_a_refund_up_to_the_threshold_goes_through(till):
    assert await Chat(create_support(shop=till)).say("#a1 500") == "Refunded 500.00 USD on order A1."
    assert till.amounts == ["500"]


@pytest.mark.parametrize(
    ("verdict", "edits", "paid"),
    [("approve", {}, ["500.01"]), ("approve", {"amount": 250.1}, ["250.1"]), ("reject", {}, [])],
)
async def test_a_larger_refund_pays_only_what_was_approved(till, verdict, edits, paid):
    chat = Chat(create_support(shop=till))
    await chat.say("A1 500.01")
    assert (chat.question["action"], chat.question["args"]["amount"], till.amounts) == ("refund", 500.01, [])
    await chat.decide(verdict, **edits)
    assert (till.amounts, chat.pauses) == (paid, ())


@pytest.mark.parametrize(
    "edits", [{"amount": 1000.01}, {"amount": -5}, {"amount": 1.005}, {"order_id": "B1"}]
)
async def test_an_edit_beyond_the_limits_is_asked_again(till, edits):
    chat = Chat(create_support(shop=till))
    await chat.say("A1 900")
    await chat.decide("approve", **edits)
    assert (chat.question["args"]["amount"], till.amounts) == (900, [])


@pytest.mark.parametrize(
    "amount", ["0", "-5", "1000.01", "1.005", "NaN", "1e999999999", "1e-999999999", "ten"]
)
async def test_an_impossible_amount_is_refused_before_anyone_is_asked(till, amount):
    chat = Chat(create_support(shop=till))
    answer = await chat.say(f"A1 {amount}")
    assert answer.startswith("Error")
    assert "failed with" not in answer
    assert (chat.pauses, till.amounts) == ((), [])


async def test_money_is_exact(till):
    chat = Chat(create_support(shop=till, threshold=0.3))
    await chat.say("A1 0.1")
    await chat.say("A1 0.2")
    assert (till.amounts, chat.pauses) == (["0.1", "0.2"], ())


@pytest.mark.parametrize("messages", [["A1 400", "A1 400"], ["A1 400 400"]])
async def test_refunds_on_one_order_add_up_against_the_threshold(till, messages):
    chat = Chat(create_support(shop=till))
    for text in messages:
        await chat.say(text)
    assert (till.amounts, chat.question["args"]["amount"]) == (["400"], 400)


async def test_refunds_made_outside_the_bot_count(till):
    chat = Chat(create_support(shop=Till(refunded_elsewhere=450)))
    assert "only 550.00 USD remains" in await chat.say("A1 600")
    await chat.say("A1 100")
    assert "450.00 USD is refunded" in chat.question["description"]


async def test_a_customer_reaches_only_their_own_orders(till):
    assert "no order A1" in await Chat(create_support(shop=till), BEN).say("A1 10")
    assert "not linked" in await Chat(create_support(shop=till), None).say("A1 10")
    assert till.amounts == []


async def test_conversations_that_refund_one_order_at_once_keep_both_limits(till, engine):
    replicas = [create_support(shop=till, engine=engine) for _ in range(2)]
    chats = [Chat(replicas[number % 2]) for number in range(3)]
    await asyncio.gather(*(chat.say("A1 400") for chat in chats))
    assert till.amounts == ["400"]

    answers = await asyncio.gather(*(chat.decide("approve") for chat in chats if chat.pauses))
    assert till.amounts == ["400", "400"]
    assert sum("only 200.00 USD remains" in answer for answer in answers) == 1


async def test_a_filed_refund_counts_towards_the_threshold_and_is_checked_when_it_runs(till):
    chat = Chat(create_support(shop=till))
    question = await file(chat, "A1 900")
    await chat.say("A1 200")
    assert "900.00 USD waits" in chat.question["description"]
    await chat.decide("approve")

    with speaking_as(ANA):
        with pytest.raises(ToolException, match=r"only 800\.00 USD remains"):
            await run_action("support", question, question.args)
        for _after_a_crash in range(2):
            outcome = await run_action("support", question, question.args | {"amount": 800})
    assert (outcome, till.amounts) == ("Refunded 800.00 USD on order A1.", ["200", "800"])


async def test_a_filed_refund_that_is_rejected_counts_no_longer(till):
    chat = Chat(create_support(shop=till))
    await drop_action("support", await file(chat, "A1 900"))
    assert (await chat.say("A1 200")).startswith("Refunded")


async def test_a_rejection_stands_although_the_refund_no_longer_needs_approval(till):
    graph = create_support(shop=till)
    large, small = Chat(graph), Chat(graph)
    await large.say("A1 900")
    await small.say("A1 100")
    await large.decide("reject")
    await small.decide("reject")
    assert till.amounts == []
    assert (await small.say("A1 100")).startswith("Refunded")


async def test_the_model_cannot_dodge_a_rejection_with_a_smaller_amount(model, till):
    chat = Chat(create_support(shop=till))
    await chat.say("A1 900")
    model.script(call("refund", order_id="A1", amount=450))
    await chat.decide("reject")
    assert (chat.question["args"]["amount"], till.amounts) == (450, [])


async def test_a_refund_that_the_shop_never_confirmed_is_repeated_under_its_key(till):
    chat = Chat(create_support(shop=till))
    till.faults.append(TimeoutError("https://shop.example/?key=secret"))
    assert await chat.say("A1 300") == (
        "Error: The shop has not confirmed the refund of 300.00 USD. Asking for that amount again is safe."
    )
    assert (await chat.say("A1 300")).startswith("Refunded")
    assert till.amounts == ["300"]


async def test_a_declined_refund_frees_its_amount(till):
    chat = Chat(create_support(shop=till))
    till.faults.append(RefundDeclined("the card has expired"))
    assert "the card has expired" in await chat.say("A1 400")
    assert (await chat.say("A1 450")).startswith("Refunded")


@pytest.mark.parametrize("text", ["/start tok_123", "link tok_123"])
async def test_a_token_links_the_account_without_the_model_ever_seeing_it(model, till, text):
    chat = Chat(create_support(shop=till), replace(ANA, account="slack:U9"))
    assert "not valid" in await chat.say("/start wrong")
    assert "is linked" in await chat.say(text)
    assert model.requests == []
    assert (await chat.say("A1 5")).startswith("Refunded")
    assert "tok_123" not in model.requests[-1].text


async def test_orders_are_in_the_prompt_only_in_private(model, till):
    model.script("Hello.", "Hello.")
    await Chat(create_support(shop=till)).say("hi")
    await Chat(create_support(shop=till), replace(ANA, private=False)).say("Ana: hi")
    assert ["Laptop" in prompt_of(request) for request in model.requests] == [True, False]


async def test_the_sample_shop_says_once_that_it_is_a_demo_and_keeps_refunds(model, till, engine):
    chat = Chat(create_support(engine=engine))
    assert "demo" in await chat.say("A1001 100")
    assert await chat.say("A1004 19.99") == "Refunded 19.99 USD on order A1004."
    assert "made up" not in model.requests[-1].text
    assert "only 20.00 USD remains" in await Chat(create_support(engine=engine)).say("A1001 21")
    assert "no order A1001" in await Chat(create_support(engine=engine), BEN).say("A1001 1")


async def test_a_sample_token_works_once(engine):
    shop = SampleShop(engine)
    customer = await shop.customer_of("telegram:1")
    token = await shop.issue_token(customer)
    assert [await shop.link(account, token) for account in ("slack:U1", "slack:U2")] == [True, False]
    assert await shop.customer_of("slack:U1") == customer != await shop.customer_of("slack:U2")


def test_the_ledger_is_upgraded_once_and_a_newer_one_is_refused(model, engine, monkeypatch):
    create_support(engine=engine, model="m")
    upgraded = []
    with monkeypatch.context() as later_version:
        later_version.setattr(tables, "UPGRADES", [upgraded.append])
        create_support(engine=engine, model="m")
        create_support(engine=engine, model="m")
    assert len(upgraded) == 1
    with pytest.raises(SetupError, match="newer Sayso"):
        create_support(engine=engine, model="m")


def test_replicas_that_start_together_create_the_tables_in_our_own_schema(postgres_url, tmp_path):
    database = Database(postgres_url, tmp_path)
    with ThreadPoolExecutor(6) as replicas:
        list(replicas.map(SampleShop, [database.engine] * 6))
    tables = sa.inspect(database.engine).get_table_names
    assert (len(tables("sayso_support")), tables("public")) == (4, [])
    database.close()


async def test_a_mixed_dialogue_takes_half_the_calls_of_routing_before_and_after_each_specialist(model, till):
    subjects = ["general", "refunds", "A1 40", "refunds", "technical", "technical", "technical", "A1 60"]
    subjects += ["general", "general"]

    def respond(request):
        if request.after_tool:
            return request.last
        if request.last.startswith("A1"):
            return clerk(request)
        return "Answer." if role_of(request) == request.last else call(f"transfer_to_{request.last}")

    model.respond = respond
    chat = Chat(create_support(shop=till))
    for subject in subjects:
        await chat.say(subject)
    # Routing, answering and routing again for each turn; listing orders and refunding for each refund.
    textbook = 3 * len(subjects) + 2 * len(till.paid)
    assert till.amounts == ["40", "60"]
    assert len(model.requests) <= textbook / 2


def foreseeing(model, *amounts):
    """The refunds specialist asks for these amounts at once, each with its answer ready."""
    refunds = [
        call("refund", order_id="A1", amount=each, answer_if_paid=f"{each} is back.") for each in amounts
    ]
    model.script(call("transfer_to_refunds"), refunds)


async def test_refunds_that_are_paid_at_once_are_told_without_another_model_call(model, till):
    foreseeing(model, 40, 60)
    chat = Chat(create_support(shop=till))
    assert await chat.say("both, please") == "40 is back.\n\n60 is back."
    assert (sorted(till.amounts), len(model.requests)) == (["40", "60"], 2)
    assert "answer_if_paid" in model.requests[-1].tools["refund"]["parameters"]["properties"]

    await chat.say("A1 5")
    assert "Refunded 40.00 USD" in model.requests[2].text
    assert role_of(model.requests[2]) == "refunds"


@pytest.mark.parametrize("fault", [RefundDeclined("expired"), TimeoutError()])
async def test_a_prepared_answer_is_dropped_unless_the_shop_confirms(model, till, fault):
    foreseeing(model, 40)
    till.faults.append(fault)
    assert (await Chat(create_support(shop=till)).say("refund")).startswith("Error")


@pytest.mark.parametrize(
    ("verdict", "told"), [("approve", "Refunded 250.00"), ("reject", "Rejected"), ("filed", "Filed")]
)
async def test_a_prepared_answer_is_dropped_when_people_decide(model, till, verdict, told):
    foreseeing(model, 900)
    chat = Chat(create_support(shop=till))
    await chat.say("refund")
    assert "is back" not in str(chat.question)
    assert (await chat.decide(verdict, amount=250)).startswith(told)


@pytest.mark.parametrize("other", [call("list_orders"), call("refund", order_id="B7", amount=1)])
async def test_a_prepared_answer_does_not_hide_the_result_of_another_call(model, till, other):
    refund = call("refund", order_id="A1", amount=40, answer_if_paid="It is back.")
    model.script(call("transfer_to_refunds"), [refund, other], "About both.")
    assert await Chat(create_support(shop=till)).say("refund") == "About both."


async def test_other_words_for_the_answer_do_not_make_a_repeated_refund_a_new_one(model, till):
    refund = {"order_id": "A1", "amount": 40}
    model.script(
        call("transfer_to_refunds"),
        call("refund", **refund),
        call("refund", **refund, answer_if_paid="Paid."),
    )
    assert "repeat `refund`" in await Chat(create_support(shop=till)).say("refund")
    assert till.amounts == ["40"]
