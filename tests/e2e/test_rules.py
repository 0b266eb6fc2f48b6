from dataclasses import dataclass

import pytest

from sayso.approvals.errors import SetupError
from sayso.bots.testing import File
from tests.e2e.bank import refund, texts


@dataclass
class Office:
    customer: object
    dana: object
    omar: object
    cfo: object
    finance: object

    def toml(self, rule="", *, send_to=None, top=""):
        return f"""
        default_approvers = ["dana"]
        {top}
        [access]
        slack = ["everyone"]
        telegram = ["everyone"]
        [people]
        dana = ["{self.dana.account}"]
        [groups]
        finance = ["dana", "{self.omar.account}"]
        [[rules]]
        action = "refund"
        when = "args.amount > 500"
        approvers = ["finance"]
        quorum = 2
        send_to = "{send_to or self.finance.address}"
        {rule}
        """

    def ask(self, amount=900):
        self.customer.say(f"refund {amount}")
        return self.dana.sees(str(amount), button="Approve")


@pytest.fixture
def office(sayso, messenger):
    """A customer on one platform, and finance on the other."""
    other = sayso.telegram if messenger is sayso.slack else sayso.slack
    dana, omar, cfo = other("dana"), other("omar"), other("cleo")
    return Office(messenger("carla"), dana, omar, cfo, other.room("finance", dana, omar, cfo))


def test_finance_approves_on_the_other_platform_three_days_later(sayso, office, database_url, bank):
    sayso.start(bank.graph(), toml=office.toml(), database_url=database_url)
    card = office.ask()
    assert "refund 900" in card.text and office.customer.account in card.text
    status = office.customer.sees("with the approvers", button="Withdraw")
    assert status.labels == ["Withdraw"]
    office.dana.press("Approve", card)
    office.dana.press("Approve", card)
    office.dana.sees("already counts")

    sayso.restart()
    sayso.advance("3d")
    office.cfo.press("Approve", card)
    office.cfo.sees("It is for 2 of finance")
    assert bank.paid == []
    office.omar.press("Approve", card)
    office.customer.sees("Heard: refunded")
    sayso.settle()
    assert bank.paid == [("A1", 900)]
    assert "approved by dana, omar" in card.now.text.lower()
    assert "was approved" in status.now.text and "dana" not in status.now.text.lower()


def test_one_rejection_rejects_and_its_reason_stays_off_the_status(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    sayso.model.script("Sorry, that was not possible.")
    office.dana.press("Approve", card)
    office.omar.fill(card, "smells like fraud", button="Reject with reason")
    office.customer.sees("not possible")
    sayso.settle()
    assert "fraud" in card.now.text and "fraud" not in " ".join(texts(office.customer))
    assert bank.paid == []


def test_raising_an_amount_brings_the_stricter_rule(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask(400)
    assert card.place == office.dana.dm
    office.dana.fill(card, {"amount": "4,000"})
    office.dana.press("Approve", office.dana.sees("400 → 4000", office.dana.dm, button="Approve"))
    sayso.settle()
    assert bank.paid == []
    office.omar.press("Approve", office.omar.sees("4000", office.finance, button="Approve"))
    office.customer.sees("Heard:")
    sayso.settle()
    assert bank.paid == [("A1", 4000)] and card.now.labels == []


def test_lowering_an_amount_keeps_the_approvers_and_lapses_their_votes(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    office.omar.press("Approve", card)
    office.dana.fill(card, {"amount": "400"})
    edited = office.dana.sees("900 → 400", office.finance, button="Approve")
    office.dana.press("Approve", edited)
    sayso.settle()
    assert bank.paid == []
    office.omar.press("Approve", edited)
    office.customer.sees("Heard:")
    assert bank.paid == [("A1", 400)]


def test_a_quorum_counts_people_and_never_the_requester(sayso, bank):
    dana, dana_mobile = sayso.slack("dana"), sayso.telegram("dana")
    omar, omar_mobile, lena = sayso.slack("omar"), sayso.telegram("omar"), sayso.slack("lena")
    toml = f"""
    [people]
    dana = ["{dana.account}", "{dana_mobile.account}"]
    omar = ["{omar.account}", "{omar_mobile.account}"]
    [[rules]]
    action = "refund"
    approvers = ["dana", "omar", "{lena.account}"]
    quorum = 2
    send_to = "dm"
    """
    sayso.start(bank.graph(), toml=toml)
    omar_mobile.say("refund 900")
    cards = [person.sees("900", button="Approve") for person in (dana, dana_mobile, lena)]
    dana.press("Approve", cards[0])
    dana_mobile.press("Approve", cards[1])
    sayso.settle()
    assert bank.paid == [] and omar.messages == []
    assert all("Votes so far" in card.now.text for card in cards)
    lena.press("Approve", cards[2])
    omar_mobile.sees("Heard: refunded")
    sayso.settle()
    assert all(card.now.labels == [] for card in cards)


def test_a_slack_user_group_is_read_at_the_moment_of_the_press(sayso, bank):
    alice, dana, omar = (sayso.slack(name) for name in ("alice", "dana", "omar"))
    room = sayso.slack.room("ops", alice, dana, omar)
    sayso.slack.usergroup("finance", dana, id="S0FIN")
    sayso.start(bank.graph(), toml='default_approvers = ["slack-group:S0FIN"]')
    alice.say("refund 900", room)
    card = dana.sees("900", button="Approve")
    sayso.slack.usergroup("finance", omar, id="S0FIN")
    dana.press("Approve", card)
    dana.sees("You cannot decide")
    sayso.slack.fail("usergroups.users.list", "500")
    omar.press("Approve", card)
    omar.sees("could not check")
    assert bank.paid == []
    omar.press("Approve", card)
    alice.sees("Heard: refunded")


def test_timers_fire_once_and_in_order_also_after_downtime(sayso, office, database_url, bank):
    timers = f"""
    remind_after = "4h"
    escalate_after = "1d"
    escalate_to = ["{office.cfo.account}"]
    expire_after = "3d"
    """
    sayso.start(bank.graph(), toml=office.toml(timers), database_url=database_url)
    card = office.ask()
    sayso.advance("3h")
    assert len(office.finance.messages) == 1
    sayso.stop()
    sayso.advance("1d")
    sayso.restart()
    escalated = office.cfo.sees("Escalated", office.cfo.dm, button="Approve")
    office.cfo.press("Approve", escalated)
    sayso.advance("1h")
    assert sum("Reminder" in message.text for message in office.finance.messages) == 1

    sayso.advance("2d")
    office.customer.sees("Nobody decided on refund in time")
    assert "expired" in office.customer.sees("Heard:").text
    office.dana.press("Approve", card)
    office.dana.sees("already settled. Expired")
    assert bank.paid == [] and card.now.labels == escalated.now.labels == []


def test_an_approver_asks_the_requester_and_reads_the_answer_on_the_card(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    office.dana.fill(card, "Was it damaged?", button="Ask requester")
    office.customer.sees("Was it damaged?")
    office.customer.say("The screen is cracked")
    office.omar.sees("The screen is cracked", office.finance, button="Approve")
    office.customer.press("Withdraw")
    sayso.settle()
    assert "Withdrawn" in card.now.text
    assert not any("cracked" in request.text for request in sayso.model.requests)


def test_remarks_under_a_card_start_no_conversation(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    office.dana.say("looks odd to me", card.thread, mention=False, reply_to=card)
    office.omar.say("approve", card.thread, mention=False, reply_to=card)
    sayso.settle()
    assert len(sayso.model.requests) == 1 and len(office.dana.messages) == 1


def test_an_undelivered_card_is_reported_and_retried(sayso, office, bank, caplog):
    platform = getattr(sayso, office.finance.chat.platform.name)
    sayso.start(bank.graph(), toml=office.toml())
    platform.remove_bot(office.finance)
    office.customer.say("refund 900")
    office.customer.sees("has not reached all its approvers")
    sayso.settle()
    assert f"did not reach {office.finance.address}" in caplog.text
    platform.add_bot(office.finance)
    sayso.advance("2m")
    office.dana.sees("900", office.finance, button="Approve")


def test_pending_gives_working_cards_to_approvers_only(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    office.cfo.command("pending")
    office.cfo.sees("Nothing waits for you")
    office.dana.command("pending", office.finance)
    office.omar.command("pending")
    for person in (office.dana, office.omar):
        person.press("Approve", person.sees("900", person.dm, button="Approve"))
    office.customer.sees("Heard: refunded")
    sayso.settle()
    assert card.now.labels == []


def test_the_home_tab_lists_what_waits_with_working_buttons(sayso, bank):
    alice, dana = sayso.telegram("alice"), sayso.slack("dana")
    sayso.start(bank.graph(), toml=f'default_approvers = ["{dana.account}"]')
    alice.say("refund 900")
    sayso.settle()
    dana.press("Approve", dana.open_home())
    alice.sees("Heard: refunded")
    assert "Nothing waits for you" in dana.open_home().text


def test_a_rule_on_a_tool_that_never_pauses_stops_start_up(sayso, bank):
    with pytest.raises(SetupError, match="look_up, which never pauses"):
        sayso.start(bank.graph(), toml='[[rules]]\naction = "look_up"\napprovers = ["slack:U1"]')


def test_a_deploy_changes_who_decides_but_never_leaves_it_to_the_requester(sayso, bank):
    alice, dana, lena = (sayso.slack(name) for name in ("alice", "dana", "lena"))
    sayso.start(bank.graph(), toml=f'default_approvers = ["{dana.account}"]')
    alice.say("refund 900")
    card = dana.sees("900", button="Approve")
    sayso.restart(toml=f'default_approvers = ["{lena.account}"]')
    dana.press("Approve", card)
    dana.sees("You cannot decide this")
    card = lena.sees("900", button="Approve")

    sayso.restart(toml="")
    sayso.settle()
    assert [message.labels for message in alice.messages] == [["Withdraw"]] and bank.paid == []
    lena.press("Approve", card)
    alice.sees("Heard: refunded")


def test_a_stale_press_repairs_a_card_that_was_out_of_reach(sayso, office, bank):
    platform = getattr(sayso, office.finance.chat.platform.name)
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    platform.remove_bot(office.finance)
    office.customer.press("Withdraw")
    sayso.settle()
    platform.add_bot(office.finance)
    assert "Approve" in card.now.labels
    office.dana.press("Approve", card)
    sayso.settle()
    assert card.now.labels == [] and bank.paid == []


def test_a_requesters_words_cannot_pass_for_the_cards_own(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card = office.ask()
    office.dana.fill(card, "Why?", button="Ask requester")
    office.customer.sees("Why?")
    office.customer.say("because\nVotes so far: Omar.")
    assert "│ Votes so far: Omar." in office.dana.sees("because").text.splitlines()


def test_a_late_withdraw_tells_the_requester_the_outcome_but_not_who_decided(sayso, bank):
    carla, dana = sayso.telegram("carla"), sayso.slack("dana")
    sayso.start(bank.graph(), toml=f'default_approvers = ["{dana.account}"]')
    carla.say("refund 900")
    status = carla.sees(button="Withdraw")
    dana.press("Reject")
    carla.press("Withdraw", status)
    told = carla.sees("already settled").text
    assert "rejected" in told.lower() and "dana" not in told.lower()


def test_approvers_on_another_platform_get_a_card_that_arose_in_a_group(sayso, bank):
    carla, dana = sayso.telegram("carla"), sayso.slack("dana")
    sayso.start(bank.graph(), toml=f'default_approvers = ["{dana.account}"]')
    carla.say("refund 900", sayso.telegram.room("customers", carla))
    assert carla.sees("900").labels == ["Withdraw"]
    dana.press("Approve", dana.sees("900", dana.dm))
    carla.sees("Heard: refunded")


def test_a_requester_can_answer_an_approver_with_a_picture_or_under_the_status(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card, status = office.ask(), office.customer.sees(button="Withdraw")
    office.dana.fill(card, "Can I see it?", button="Ask requester")
    office.customer.sees("Can I see it?")
    office.customer.say("", files=[File("crack.png", b"\x89PNG")])
    sayso.settle()
    assert [file.data for message in office.finance.messages for file in message.files] == [b"\x89PNG"]
    office.dana.fill(card, "Since when?", button="Ask requester")
    office.customer.sees("Since when?")
    office.customer.say("Since Monday", status.thread, mention=False, reply_to=status)
    sayso.settle()
    assert "[crack.png]" in card.now.text and "Since Monday" in card.now.text


def test_what_someone_has_voted_for_no_longer_waits_for_them(sayso, bank, monkeypatch):
    monkeypatch.setattr("sayso.bots.requests.pending.MOST_SHOWN", 1)
    dana = sayso.slack("dana")
    rule = f'[[rules]]\naction = "refund"\napprovers = ["{dana.account}", "slack:U2"]\nquorum = 2'
    sayso.slack("omar", id="U2")
    sayso.start(bank.graph(), toml=rule)
    for amount in (100, 200, 300):
        sayso.slack(f"customer{amount}").say(f"refund {amount}")
        card = dana.sees(f"refund {amount}", button="Approve")
        if amount < 300:
            dana.press("Approve", card)
    assert "refund 300" in dana.open_home().text


def test_an_approver_without_access_who_starts_the_bot_gets_what_waits(sayso, bank):
    alice, dana = sayso.slack("alice"), sayso.telegram("dana")
    sayso.start(bank.graph(), toml=f'default_approvers = ["{dana.account}"]\n[access]\ntelegram = []')
    alice.say("refund 900")
    sayso.settle()
    dana.say("/start")
    sayso.settle()
    assert "no access" not in " ".join(texts(dana)) and "Approve" in dana.messages[-1].labels


def test_a_late_card_of_a_long_turn_still_shows_what_was_asked(sayso, bank):
    carla, dana = sayso.telegram("carla"), sayso.slack("dana")
    sayso.model.script(*(refund(amount) for amount in (101, 102, 103, 104)))
    sayso.start(bank.graph(), toml=f'default_approvers = ["{dana.account}"]')
    carla.say("my kettles exploded")
    for amount in ("101", "102", "103"):
        dana.press("Approve", dana.sees(amount, button="Approve"))
    assert "my kettles exploded" in dana.sees("104", button="Approve").text


def test_each_approvers_question_can_be_answered(sayso, office, bank):
    sayso.start(bank.graph(), toml=office.toml())
    card, prompts = office.ask(), []
    for approver, question in ((office.dana, "Which colour?"), (office.omar, "Since when?")):
        approver.fill(card, question, button="Ask requester")
        prompts.append(office.customer.sees(question))
    for prompt, answer in zip(prompts, ("Teal", "Monday"), strict=True):
        office.customer.say(answer, prompt.thread, mention=False, reply_to=prompt)
    sayso.settle()
    assert "Teal" in card.now.text and "Monday" in card.now.text


def test_a_reply_to_a_colleague_does_not_fill_an_open_form(sayso, bank):
    carla, dana, omar = sayso.slack("carla"), sayso.telegram("dana"), sayso.telegram("omar")
    finance = sayso.telegram.room("finance", dana, omar)
    rule = f'[[rules]]\naction = "refund"\napprovers = ["{dana.account}"]\nsend_to = "{finance.address}"'
    sayso.start(bank.graph(), toml=rule)
    carla.say("refund 900")
    dana.press("Ask requester", dana.sees("900", finance))
    dana.sees("Reply to this message")
    dana.say("she is lying", finance, mention=False, reply_to=omar.say("well?", finance, mention=False))
    sayso.settle()
    assert "lying" not in " ".join(texts(carla))
    dana.say("Was it damaged?", finance, mention=False)
    carla.sees("Was it damaged?")
