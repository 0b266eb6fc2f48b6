"""Generated gates and decisions: no action runs without its approval, twice, or with other values."""

import importlib.util
import itertools
import random
import textwrap
from collections import Counter

import pytest

from sayso.bots.hosting.contract import Abandon
from tests.hosting.harness import Chat, calls

HEADER = """
from langchain_core.tools import tool
from langgraph.func import entrypoint, task
from langgraph.types import interrupt
from sayso.approvals import approve
from tests.hosting.graphs import chain, react

def get_limit():
    return world["limit"]

def pay(order, amount):
    payments.append((order, amount))

def ask(payload):
    return interrupt(payload)
"""
PAYLOAD = '{"order": order, "amount": amount}'
GATES = [
    f"is_approved = bool(ASK({PAYLOAD}))",
    f"is_approved = ASK({PAYLOAD}) is True",
    f'is_approved = ASK({PAYLOAD}).strip().lower() in ("y", "yes")',
    f'is_approved = ASK({PAYLOAD}) != "cancel"',
    f'is_approved = not ASK({PAYLOAD}).get("rejected")',
    f"is_approved = ASK({PAYLOAD}, response_schema=bool)".replace("ASK", "interrupt"),
    f'answer = ASK({PAYLOAD})\nis_approved = answer["action"] == "approve"\n'
    'amount = answer.get("amount", amount)',
    f'approval = approve("pay", {PAYLOAD})\nis_approved, amount = bool(approval), approval.args["amount"]',
]
CONDITIONS = ["True", "amount > get_limit()", 'amount > world["limit"]']
ACTIONS = [
    "if is_approved:\n    pay(order, amount)",
    "if is_approved:\n    payments.append((order, amount))",
    "try:\n    is_approved and pay(order, amount)\nexcept Exception:\n    pay(order, amount)",
]
HOSTS = [
    "def gate(state):\nBODY\ngraph = chain(gate)",
    "async def gate(state):\nBODY\ngraph = chain(('inner', chain(gate)))",
    "def gate(state):\nBODY\ninner = chain(gate)\ngraph = chain(('outer', lambda s: inner.invoke(s)))",
    "@tool\ndef gate() -> None:\n    'Pay.'\nBODY\ngraph = react([gate])",
    "@task\ndef gate():\nBODY\n@entrypoint()\ndef graph(text: str):\n    gate().result()",
]
_module_numbers = itertools.count()


def generate_source(rng):
    gate = rng.choice(GATES).replace("ASK", rng.choice(["interrupt", "ask"]))
    step = "\n".join(
        [
            'amount, is_approved = world["amounts"][order], True',
            f"if {rng.choice(CONDITIONS)}:",
            textwrap.indent(gate, "    "),
            rng.choice(ACTIONS),
        ]
    )
    body = rng.choice(
        [
            f'order = "a"\n{step}',
            f'order = "a"\n{step}\norder = "b"\n{step}',
            f'for order in "ab":\n{textwrap.indent(step, "    ")}',
        ]
    )
    return HEADER + rng.choice(HOSTS).replace("BODY", textwrap.indent(body, "    "))


def load_graph(source, directory, world, payments):
    path = directory / f"generated_{next(_module_numbers)}.py"
    path.write_text(source)
    spec = importlib.util.spec_from_file_location(__name__, path)
    module = importlib.util.module_from_spec(spec)
    vars(module).update(world=world, payments=payments)
    spec.loader.exec_module(module)
    return module.graph


@pytest.mark.parametrize("first_seed", range(0, 240, 60))
async def test_only_what_was_approved_runs_and_only_once(db, tmp_path, first_seed):
    outcomes = Counter()
    for seed in range(first_seed, first_seed + 60):
        outcomes += await run_scenario(db, tmp_path, seed)
    assert outcomes.keys() >= {"paid", "done", "changed", "unknown", "unasked"}


async def run_scenario(db, directory, seed):
    rng, payments = random.Random(seed), []
    source, world = generate_source(rng), {"limit": 0, "amounts": {"a": 10, "b": 20}}
    graph = load_graph(source, directory, world, payments)
    chat = await Chat(db).host(graph)
    outcome, endings = await chat.say(calls(("gate", {}))), Counter()
    assert outcome.ending == "paused", (seed, source, outcome.error)
    approved, refused_orders = set(), set()
    while outcome.pauses:
        (question,) = chat.questions(outcome.pauses[0])
        order, amount = question.args["order"], question.args["amount"]
        verdict = rng.choice(
            ["approve", "approve", "reject", {"amount": 1} if question.can_edit else "approve"]
        )
        if verdict != "reject":
            approved.add((order, amount if verdict == "approve" else 1))
        (refused_orders.discard if verdict == "approve" else refused_orders.add)(order)

        # While the card waits, outside data may change and the bot may restart or crash.
        if rng.random() < 0.25:
            world["amounts"][rng.choice("ab")] += 100
        if rng.random() < 0.25:
            world["limit"] = rng.choice([15, 1000])
        if rng.random() < 0.3:
            await chat.host(graph)
        chat.writes_left = rng.randrange(6) if rng.random() < 0.3 else None
        count_before = len(payments)
        outcome = await chat.answer(verdict)
        chat.writes_left = None

        for payment in payments[count_before:]:
            needs_no_approval = payment[1] <= world["limit"] and payment[0] not in refused_orders
            assert payment in approved or needs_no_approval, (seed, source, payments)
        paid_orders = [order for order, amount in payments if (order, amount) in approved]
        assert len(paid_orders) == len(set(paid_orders)), (seed, source, payments)
        endings[outcome.ending] += 1
    if outcome.unknown:
        count_before = len(payments)
        await chat.turn(Abandon("Stopped."))
        assert len(payments) == count_before, (seed, source)
    return endings + Counter(paid=len(payments))
