import pytest

from sayso.adapters.content import Button, Card, Form
from sayso.adapters.events import Press, Response, Submission
from sayso.approvals.question import Field

AMOUNT = Field("amount", "Amount", "number", "900", required=True, hint="In dollars")
EDIT = Button("Edit", "edit")
LONG = " ".join(f"word{number}😀" for number in range(900)) + "\r\n\n  end "

both_transports = pytest.mark.parametrize("rig", ["slack-socket", "slack-http"], indirect=True)


async def open_form(rig, *fields, then=None, **options):
    form = Form(**{"title": "Edit", "data": "form-1", "fields": fields, "submit": "Save", **options})
    (card,) = await rig.send(Card("Refund", buttons=(EDIT,)), rig.room)
    rig.respond = lambda event: Response(form=form)
    await rig.alice.press("Edit", card)
    rig.respond = lambda event: then or Response()
    assert [call.error for call in rig.platform.calls_to("views.open")] == [""]
    return rig.alice.modal


async def submitted(rig, entries):
    assert await rig.alice.submit(entries) == {}
    return (await rig.next(Submission)).values


@both_transports
async def test_each_kind_of_field_comes_back_as_a_person_would_type_it(rig):
    modal = await open_form(
        rig,
        AMOUNT,
        Field("day", "Day", "date", "2027-01-02"),
        Field("cabin", "Cabin", "choice", "economy", ("economy", "R&amp;D")),
        Field("tags", "Tags", "choices", "a", ("a", "b", "c")),
        Field("note", "Note", "long_text", "old"),
    )
    kinds = [each.block["element"]["type"] for each in modal.inputs]
    assert kinds == ["plain_text_input", "datepicker", "static_select", "multi_static_select", kinds[0]]
    entries = {"Amount": "1,200.50", "Day": "2027-03-04", "Cabin": "R&amp;D", "Tags": ["b", "c"], "Note": ""}
    values = await submitted(rig, entries)
    assert values == {
        "amount": "1,200.50",
        "day": "2027-03-04",
        "cabin": "R&amp;D",
        "tags": "b\nc",
        "note": "",
    }
    assert (rig.events[-1].data, rig.alice.modal) == ("form-1", None)


async def test_what_was_not_touched_is_left_out_even_if_slack_tidies_it(rig):
    await open_form(
        rig,
        AMOUNT,
        Field("note", "Note", "text", " a\r\nb\n"),
        Field("body", "Body", "long_text", LONG),
        Field("day", "Day", "date", "next Tuesday"),
        Field("cabin", "Cabin", "choice", "retired", ("economy",), required=True),
        Field("tags", "Tags", "choices", "b\na", ("a", "b")),
    )
    assert await submitted(rig, {"Note": "a\nb", "Tags": ["a", "b"]}) == {}


async def test_a_long_value_is_spread_over_inputs_and_rejoined(rig):
    modal = await open_form(rig, Field("body", "Body", "long_text", LONG, required=True))
    assert [each.label for each in modal.inputs] == [f"Body ({number}/4)" for number in (1, 2, 3, 4)]
    entries = {each.label: each.value.replace("word400", "changed").strip() for each in modal.inputs}
    assert await submitted(rig, entries) == {"body": LONG.replace("word400", "changed")}


async def test_a_value_too_long_for_any_modal_is_said_to_stay(rig):
    modal = await open_form(rig, Field("body", "Body", "long_text", "汉" * 90_000), AMOUNT)
    assert "Body is too long to edit here" in modal.text
    assert await submitted(rig, {"Amount": "1"}) == {"amount": "1"}


async def test_a_full_modal_with_a_long_title_is_accepted(rig):
    fields = [Field(f"f{n}", "L" * 3000, "text", "v" * 9000) for n in range(rig.adapter.modal_fields)]
    title = "Edit update_reservation_flights"
    modal = await open_form(rig, *fields, title=title, text="t" * 50_000, submit="S" * 40)
    assert title in modal.text


async def test_long_options_are_shown_and_returned_in_full(rig):
    options = ("short", "same start " * 30 + "one", "same start " * 30 + "two")
    modal = await open_form(rig, Field("pick", "Pick", "choice", options[1], options))
    assert f"3. {options[2]}" in modal.text
    assert await submitted(rig, {"Pick": modal.inputs[0].options[2]}) == {"pick": options[2]}


@pytest.mark.parametrize("count", [250, 9000])
async def test_very_many_options_work(rig, count):
    await open_form(rig, Field("pick", "Pick", "choice", "o7", tuple(f"o{n}" for n in range(count))))
    assert await submitted(rig, {"Pick": "o249"}) == {"pick": "o249"}


@both_transports
async def test_every_error_is_seen_and_the_modal_stays(rig):
    errors = {"note": "Too short.", "": "Already decided.", "hidden": "Out of range."}
    await open_form(rig, AMOUNT, Field("note", "Note", "text"), then=Response(errors=errors))
    assert await rig.alice.submit({}) == {"Note": "Too short.", "Amount": "Already decided.\nOut of range."}


async def test_an_error_is_seen_in_a_modal_without_inputs(rig):
    await open_form(rig, text="Sure?", then=Response(errors={"": "Already decided."}))
    await rig.alice.submit({})
    assert rig.alice.modal.text == "Already decided."


async def test_a_submission_is_answered_where_the_form_was_opened(rig):
    await open_form(rig, AMOUNT, then=Response(text="Saved."))
    await submitted(rig, {})
    assert [(notice.text, notice.place) for notice in rig.alice.notices] == [("Saved.", rig.room)]


async def test_a_press_or_submission_in_a_modal_can_replace_it(rig):
    second = Form("Second", "form-2", (AMOUNT,), "Save")
    first = await open_form(rig, buttons=(Button("More", "more"),), then=Response(form=second))
    await rig.alice.press_in_modal("More")
    assert (rig.events[-1].data, rig.events[-1].address) == ("more", None)
    assert (rig.alice.modal.title, rig.alice.modal.view["id"]) == ("Second", first.view["id"])
    rig.respond = lambda event: Response(form=Form("Third", "form-3", (), "Save"))
    await rig.alice.submit({})
    assert (rig.events[-1].data, rig.alice.modal.title) == ("form-2", "Third")


async def test_text_after_a_press_in_a_modal_is_shown_on_top(rig):
    await open_form(rig, buttons=(Button("More", "more"),), then=Response(text="Withdrawn."))
    await rig.alice.press_in_modal("More")
    assert rig.alice.modal.text == "Withdrawn."


async def test_the_home_tab_is_published_and_shows_the_response_to_a_press(rig):
    waiting = Card("Refund", facts=(("amount", "900"),), buttons=(Button("Approve", "yes"),))
    rig.respond = lambda event: Response(home=(waiting,))
    home = await rig.alice.open_home()
    assert "amount: 900" in home.text
    rig.respond = lambda event: Response(text="Approved.", home=(Card(text="Nothing waits."),))
    await rig.alice.press("Approve", home)
    assert (await rig.next(Press)).address is None
    assert rig.alice.home.text == "Approved.\nNothing waits."
    rig.respond = lambda event: Response(text="Already decided.")
    await rig.alice.press("Approve", home)
    assert rig.alice.modal.text == "Already decided."


async def test_a_full_home_tab_counts_the_cards_that_it_leaves_out(rig):
    rig.respond = lambda event: Response(home=(Card("Refund", buttons=(EDIT,)),) * 50)
    home = await rig.alice.open_home()
    assert len(home.buttons) == 33
    assert "17 more" in home.text
