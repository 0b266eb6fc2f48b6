from dataclasses import replace

from tests.e2e.bank import refund, texts


def test_an_approval_survives_a_restart_and_pays_once(sayso, messenger, database_url, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), database_url=database_url)
    sayso.model.script(["I will ask first.", refund()], "It is on its way.")
    alice.say("Refund A1")
    card = alice.sees("Approval needed: refund", button="Approve")
    assert "A1" in card.text and "900" in card.text and alice.account in card.text
    assert texts(alice) == ["I will ask first.", card.text]

    sayso.restart()
    sayso.advance("7d")
    assert bank.paid == []
    alice.press("Approve", card)
    alice.sees("It is on its way.")
    alice.press("Reject", card)
    alice.sees("already settled. Approved by")
    sayso.settle()
    assert bank.paid == [("A1", 900)]
    assert card.now.labels == [] and "Approved by" in card.now.text


def test_a_rejection_gives_the_agent_its_reason(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    alice.fill(card, "far too much", button="Reject with reason")
    assert "far too much" in alice.sees("Heard:").text
    sayso.settle()
    assert bank.paid == [] and "Rejected by" in card.now.text


def test_an_edit_is_a_new_revision_and_the_old_button_is_stale(sayso, messenger, database_url, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), database_url=database_url)
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    assert "amount" in alice.fill(card, {"amount": "lots"})
    alice.fill(card, {"amount": " 1,200.50 "})
    edited = alice.sees("900 → 1200.5", button="Approve")
    alice.press("Approve", card)
    alice.sees("edited in the meantime")
    sayso.settle()
    assert bank.paid == []

    alice.press("Approve", edited)
    alice.sees("Heard:")
    assert bank.paid == [("A1", 1200.5)]


def test_simultaneous_presses_decide_once(sayso, database_url, bank):
    people = [sayso.slack(name) for name in ("alice", "dana", "omar", "lena")]
    room = sayso.slack.room("ops", *people)
    approvers = [person.account for person in people[1:]]
    sayso.start(bank.graph(), toml=f"default_approvers = {approvers}", database_url=database_url)
    people[0].say("refund 900", room)
    card = people[1].sees("900", button="Approve")
    for person in people[1:]:
        person.press("Approve", card, wait=False)
    sayso.until(lambda: sum(len(person.notices) for person in people) == 2)
    sayso.settle()
    assert bank.paid == [("A1", 900)]
    assert sum("Heard:" in text for text in texts(people[0])) == 1


def test_only_the_requester_decides_by_default(sayso, messenger, bank):
    alice, bob = messenger("alice"), messenger("bob")
    room = messenger.room("ops", alice, bob)
    sayso.start(bank.graph())
    alice.say("refund 900", room)
    card = bob.sees("900", button="Approve")
    for label in ("Approve", "Reject", "Edit"):
        bob.press(label, card)
        assert alice.account in bob.sees("You cannot decide this").text
    sayso.settle()
    assert bank.paid == [] and "Approve" in card.now.labels and alice.notices == []


def test_typed_text_never_approves_and_is_handled_after_the_decision(sayso, messenger, database_url, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), database_url=database_url)
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    alice.say("yes, approve")
    alice.sees("still waiting for a decision on: refund", button="Withdraw")
    sayso.restart()
    assert bank.paid == []

    alice.press("Approve", card)
    alice.sees("Heard: yes, approve")
    assert texts(alice)[-2:] == ["Heard: refunded", "Heard: yes, approve"]


def test_withdrawing_frees_the_conversation(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    alice.say("never mind")
    alice.press("Withdraw")
    alice.sees("Heard: never mind")
    assert bank.paid == [] and "Withdrawn" in card.now.text


def test_a_form_on_telegram_outlasts_a_restart(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    alice.press("Edit")
    alice.press("amount: 900")
    alice.sees("Reply to this message")
    sayso.restart()
    alice.say("40")
    alice.press("Save", alice.sees("900 → 40", button="Save"))
    alice.press("Approve", alice.sees("900 → 40", button="Approve"))
    alice.sees("Heard:")
    assert bank.paid == [("A1", 40)]


def test_buttons_that_the_bot_never_sent_change_nothing(sayso, postgres_url, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph(), database_url=postgres_url, slack=None)
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    approve = card.button("Approve")
    forged = ["approve:nothing:1", "approve:\0:1", "page:x:y", "draft:a:b:c", "reword:" + "9" * 40]
    forged += [approve.data.replace("approve", verb) for verb in ("pick", "handback")]
    for data in forged:
        alice.press(replace(approve, data=data), card)
    sayso.settle()
    assert len(alice.notices) == len(forged)
    assert bank.paid == [] and "Approve" in card.now.labels


def test_a_retry_after_the_action_ran_does_not_run_it_again(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    sayso.model.fail("chat.completions", "500")
    alice.press("Approve", card)
    alice.sees("did not finish its turn")
    alice.press("Retry")
    alice.sees("Heard: refunded")
    sayso.settle()
    assert bank.paid == [("A1", 900)] and "did not finish" not in card.now.text


def test_a_press_that_cannot_be_handled_holds_up_nothing(sayso, bank, monkeypatch):
    monkeypatch.setattr("sayso.bots.forms.fields_of", lambda question, args: 1 / 0)
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    alice.press("Edit")
    alice.sees("Something went wrong")
    alice.press("Approve")
    alice.sees("Heard: refunded")


def test_a_notice_about_a_held_message_does_not_turn_into_a_second_card(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    alice.sees("900", button="Approve")
    alice.say("hello?")
    notice = alice.sees("still waiting", button="Withdraw")
    alice.press("Withdraw", notice)
    sayso.settle()
    assert notice.now.text == "I no longer wait for a decision on: refund."


def test_a_notice_loses_its_button_when_its_own_request_is_settled(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    sayso.model.script([refund(900, "A1"), refund(40, "B2")])
    alice.say("both")
    first, second = alice.sees("A1", button="Approve"), alice.sees("B2", button="Approve")
    alice.say("hello?")
    sayso.settle()
    notices = [message for message in alice.messages if "still waiting" in message.text]
    for card, buttons_left in ((first, 1), (second, 0)):
        alice.press("Approve", card)
        sayso.settle()
        assert sum(len(notice.now.labels) for notice in notices) == buttons_left


def test_each_step_of_a_form_on_telegram_names_its_request(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    sayso.model.script([refund(900, "A1"), refund(40, "B2")])
    alice.say("both")
    first, second = alice.sees("A1", button="Approve"), alice.sees("B2", button="Approve")
    alice.press("Reject with reason", first)
    assert "refund (order: A1, amount: 900)" in alice.sees("cancel with /stop").text
    alice.press("Edit", second)
    picker = alice.sees("Pick a field")
    alice.press("amount: 40", picker)
    for step in (picker, alice.sees("cancel with /stop")):
        assert "refund (order: B2, amount: 40)" in step.text
