import re
from datetime import date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from typing import Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from sayso.approvals.display import changes, facts_of
from sayso.approvals.forms import FormErrors, apply_form, field_error, fields_of
from sayso.approvals.question import Question
from tests.approvals.rig import submit

seeded = settings(derandomize=True, deadline=None, database=None)


class Line(BaseModel):
    sku: str
    count: int = Field(gt=0)


class Address(BaseModel):
    city: str
    zip: str | None = None


class Order(BaseModel):
    total: Decimal
    lines: list[Line] = Field(min_length=1)
    speed: Literal["slow", "fast"] = "slow"
    extras: list[Literal["wrap", "card"]] = []
    tags: list[str] = []
    ship_to: Address | None = None
    due: date | None = None
    at: datetime | None = None
    gift: bool = False


def editable(args, schema=None):
    return Question("approval", "act", args, schema=schema, can_edit=True)


LINES = [{"sku": "a", "count": 1}, {"sku": "b", "count": 2}]
ORDER = editable({"total": "9.50", "lines": LINES, "due": "2027-01-04"}, Order.model_json_schema())


def errors(question, typed):
    labels = {field.key: field.label for field in fields_of(question, question.args)}
    with pytest.raises(FormErrors) as raised:
        submit(question, typed)
    return {labels.get(key, ""): text for key, text in raised.value.by_key.items()}


@pytest.mark.parametrize(
    ("typed", "number"),
    [
        ("1,200.50", 1200.5),
        (" 40 ", 40),
        ("$40", 40),
        ("40 €", 40),
        ("-$5", -5),
        ("−5", -5),
        ("１２．５", 12.5),
        ("￥１，２００", 1200),
        ("40元", 40),
        ("1,200", 1200),
        ("1.200,50", 1200.5),
        ("1.200.000", 1200000),
        ("1 200,5", 1200.5),
        ("1'200.5", 1200.5),
        ("1,20,000", 120000),
        ("12,50", 12.5),
        ("0,125", 0.125),
        ("0.125", 0.125),
        ("1.2000", 1.2),
        (".5", 0.5),
        ("9007199254740993", 9007199254740993),
    ],
)
def test_numbers_are_read_as_people_type_them(typed, number):
    assert repr(submit(editable({"n": 7}), {"n": typed})["n"]) == repr(number)


@pytest.mark.parametrize(
    "typed",
    [
        "1.200",
        "1234,567",
        "1,2,3",
        "NaN",
        "inf",
        "1e9",
        "10²",
        "½",
        "5k",
        "5%",
        "50¢",
        "4 0",
        "--5",
        "$",
        "",
        "-",
        "0.12345678901234567890123",
        "9" * 200,
    ],
)
def test_unclear_numbers_are_refused_on_their_field(typed):
    assert list(errors(editable({"n": 7}), {"n": typed})) == ["n"]


def test_an_ambiguous_number_is_answered_with_both_readings():
    assert "Type 1200 or 1.2000" in field_error(editable({"n": 7}), {"n": 7}, "n", "1.200")


@seeded
@given(st.decimals(-(10**20), 10**20, places=2))
def test_money_keeps_every_digit(amount):
    assert Decimal(submit(ORDER, {"total": f"{amount:,f}"})["total"]) == amount


@pytest.mark.parametrize(
    "typed",
    [
        "2027-12-25",
        "2027/12/25",
        "2027年12月25日",
        "25.12.2027",
        "12/25/2027",
        "Dec 25th, 2027",
        "25 december 2027",
    ],
)
def test_dates_are_read_as_people_type_them(typed):
    assert submit(ORDER, {"due": typed})["due"] == "2027-12-25"


def test_each_problem_is_reported_on_its_own_field():
    typed = {"due": "03/04/2027", "speed": "warp", "gift": "maybe", "lines › #2 › count": "0", "at": "noon"}
    assert errors(ORDER, typed) == {
        "due": "That can be read in two ways. Type 2027-03-04 or 2027-04-03.",
        "speed": "Choose one of: slow, fast.",
        "gift": "Answer yes or no.",
        "lines › #2 › count": "Must be more than 0.",
        "at": "Type a time, such as 2027-01-31 14:30+01:00.",
    }


def test_a_time_does_not_lose_its_zone():
    args = {**ORDER.args, "at": "2027-01-04T09:00:00Z"}
    assert "time zone" in field_error(ORDER, args, "at", "2027-01-04 10:00")
    assert submit(ORDER, {"at": "2027-01-04 9:30+01:00"}, args)["at"] == "2027-01-04T09:30:00+01:00"


def test_inputs_fit_the_schema():
    fields = {field.label: field for field in fields_of(ORDER, ORDER.args)}
    kinds = {"total": "number", "speed": "choice", "extras": "choices", "tags": "long_text", "due": "date"}
    assert {label: fields[label].kind for label in kinds} == kinds
    assert fields["gift"].options == ("Yes", "No")
    assert [label for label in fields if fields[label].required] == [
        "total",
        "lines › #1 › sku",
        "lines › #1 › count",
        "lines › #2 › sku",
        "lines › #2 › count",
    ]


def test_nested_values_are_set_and_cleared_without_json():
    typed = {
        "ship_to › city": "Oslo",
        "gift": "yes",
        "extras": "card, Wrap",
        "tags": "a, b\n\n c ",
        "due": "",
    }
    after = submit(ORDER, typed)
    assert after == ORDER.args | {
        "ship_to": {"city": "Oslo"},
        "gift": True,
        "extras": ["card", "wrap"],
        "tags": ["a, b", "c"],
        "due": None,
    }
    assert submit(ORDER, {"ship_to": "Remove", "extras": "wrap\ncard"}, after) == after | {"ship_to": None}
    assert errors(ORDER, {"ship_to › zip": "0150"}) == {"ship_to › city": "This is required."}


@pytest.mark.parametrize("schema", [ORDER.schema, None])
def test_items_are_added_and_removed(schema):
    question = editable(ORDER.args, schema)
    typed = {"lines: remove": "#1", "lines › #3 › sku (new)": "c", "lines › #3 › count (new)": "3"}
    assert submit(question, typed)["lines"] == [LINES[1], {"sku": "c", "count": 3}]
    assert errors(question, {"lines › #3 › sku (new)": "c"}) == {
        "lines › #3 › count (new)": "This is required."
    }


def test_problems_stay_on_their_fields_when_items_are_removed():
    assert list(errors(ORDER, {"lines: remove": "1", "lines › #2 › count": "0"})) == ["lines › #2 › count"]
    assert errors(ORDER, {"lines: remove": "1, 2"}) == {"lines: remove": "Must have at least 1 items."}


def test_without_a_schema_values_keep_their_types():
    question = editable({"id": "007", "rate": 2.0, "ok": True, "sizes": [1, 2], "none": []})
    after = submit(question, {"id": "008", "rate": "3", "ok": "否", "sizes": "1\n1,500", "none": "x"})
    assert repr(after) == repr({"id": "008", "rate": 3.0, "ok": False, "sizes": [1, 1500], "none": ["x"]})


def test_a_flaw_that_the_edit_left_alone_does_not_block_it():
    question = editable({"total": 1, "lines": [{"sku": "a", "count": "2"}]}, ORDER.schema)
    assert submit(question, {"total": "2.5"}) == question.args | {"total": 2.5}


def test_cents_are_multiples_of_a_cent():
    question = editable({"n": 1}, {"properties": {"n": {"type": "number", "multipleOf": 0.01}}})
    assert submit(question, {"n": "19.99"}) == {"n": 19.99}
    assert errors(question, {"n": "0.001"}) == {"n": "Must be a multiple of 0.01."}


def test_titled_options_are_shown_by_title_and_sent_by_value():
    options = [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]
    question = editable(
        {"c": "r"}, {"properties": {"c": {"type": "string", "title": "Colour", "oneOf": options}}}
    )
    (field,) = fields_of(question, question.args)
    assert (field.value, field.options) == ("Red", ("Red", "Green"))
    assert submit(question, {"c": "Green"}) == {"c": "g"}


def test_a_recursive_schema_gives_a_small_form():
    class Tree(BaseModel):
        name: str
        a: Tree | None = None
        b: Tree | None = None
        c: Tree | None = None
        more: list[Tree] = []

    question = editable({"name": "root"}, Tree.model_json_schema())
    assert len(fields_of(question, question.args)) == 5
    assert submit(question, {"a › name": "leaf"}) == {"name": "root", "a": {"name": "leaf"}}


def test_a_remote_reference_is_never_fetched():
    fetched = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            fetched.append(self.path)
            self.send_error(404)

    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            schema = {"properties": {"n": {"$ref": f"http://127.0.0.1:{server.server_port}/n.json"}}}
            assert submit(editable({"n": 1}, schema), {"n": "2"}) == {"n": 2}
        finally:
            server.shutdown()
    assert fetched == []


def test_a_form_to_fill_needs_its_required_fields_but_checks_one_at_a_time():
    question = Question("form", "ask", schema=Line.model_json_schema())
    assert errors(question, {}) == {"sku": "This is required.", "count": "This is required."}
    assert field_error(question, {}, "count", "3") is None
    assert field_error(question, {}, "count", "0") == "Must be more than 0."
    assert "out of date" in field_error(question, {}, "gone", "3")


def test_a_question_needs_an_answer():
    assert errors(Question("text", "ask"), {"Answer": " "}) == {"Answer": "This is required."}


LEAVES = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=6)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)
ARGS = st.dictionaries(st.text(max_size=3), VALUES, max_size=3)


@seeded
@given(ARGS)
def test_an_untouched_form_changes_nothing(args):
    fields = fields_of(editable(args), args)
    assert len({field.key for field in fields}) == len(fields)
    assert all(re.fullmatch(r"\w{1,16}", field.key, re.ASCII) for field in fields)
    assert repr(apply_form(editable(args), args, {field.key: field.value for field in fields})) == repr(args)


@settings(seeded, max_examples=200)
@given(ARGS, st.booleans(), st.data())
def test_any_submission_is_refused_or_shows_as_a_change(args, use_order, data):
    question = ORDER if use_order else editable(args)
    before = repr(question.args)
    texts = st.sampled_from(["", "1", "#2", "No", "Remove", "wrap", "2027-01-05", "a: b"])
    typed = {f.key: data.draw(texts) for f in fields_of(question, question.args) if data.draw(st.booleans())}
    try:
        after = apply_form(question, question.args, typed)
    except FormErrors as refused:
        assert all(refused.by_key.values())
    else:
        looks_different = facts_of(question, after) != facts_of(question, question.args)
        assert bool(changes(question, question.args, after)) == looks_different
    assert repr(question.args) == before
