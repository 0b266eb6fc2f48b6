import logging

import pytest

from sayso.bots.testing import call
from tests.e2e.bank import texts


@pytest.mark.parametrize(("slack", "telegram"), [("socket", "polling"), ("http", "webhook")])
def test_both_platforms_answer_once_despite_redelivery(sayso, database_url, bank, slack, telegram):
    people = {sayso.slack: sayso.slack("alice"), sayso.telegram: sayso.telegram("bob")}
    sayso.start(bank.graph(), database_url=database_url, slack=slack, telegram=telegram)
    for platform, person in people.items():
        message = person.say("hello")
        person.sees("Heard: hello")
        platform.redeliver(message)
    sayso.settle()
    assert [texts(person) for person in people.values()] == [["Heard: hello"]] * 2


def test_a_slack_thread_is_followed_only_once_the_bot_is_in_it(sayso, bank):
    alice, bob = sayso.slack("alice"), sayso.slack("bob")
    room = sayso.slack.room("ops", alice, bob)
    sayso.start(bank.graph())
    thread = alice.say("the build is red", room, mention=False).thread
    bob.say("since Tuesday", thread, mention=False)
    sayso.settle()
    assert sayso.model.requests == []

    alice.say("any idea?", thread)
    heard = alice.sees("Heard:", thread).text.lower()
    assert "alice: the build is red\nbob: since tuesday" in heard and heard.endswith("alice: any idea?")
    bob.say("and now?", thread, mention=False)
    assert bob.sees("and now?", thread).text.lower() == "heard: bob: and now?"


def test_each_telegram_topic_is_a_conversation_of_its_own(sayso, bank):
    alice = sayso.telegram("alice")
    group = sayso.telegram.room("ops", alice)
    first, second = sayso.telegram.topic(group, "One"), sayso.telegram.topic(group, "Two")
    sayso.start(bank.graph())
    alice.say("just chatting", first, mention=False)
    alice.say("apples", first)
    alice.sees("apples", first)
    alice.say("pears", second)
    alice.sees("pears", second)
    assert [len(request.messages) for request in sayso.model.requests] == [1, 1]


def test_a_group_that_becomes_a_supergroup_keeps_its_history_and_cards(sayso, database_url, bank):
    alice = sayso.telegram("alice")
    group = sayso.telegram.room("ops", alice, basic=True)
    sayso.start(bank.graph(), database_url=database_url)
    alice.say("refund 900", group)
    alice.sees("900", group, button="Approve")
    supergroup = sayso.telegram.migrate(group)
    alice.press("Approve", alice.sees("900", supergroup, button="Approve"))
    alice.sees("Heard: refunded", supergroup)
    alice.say("thanks", supergroup)
    alice.sees("thanks", supergroup)
    assert "refund 900" in sayso.model.requests[-1].text and bank.paid == [("A1", 900)]


def test_a_quoted_reply_reaches_the_agent(sayso, bank):
    alice, bob = sayso.telegram("alice"), sayso.telegram("bob")
    group = sayso.telegram.room("ops", alice, bob)
    sayso.start(bank.graph())
    alice.say(
        f"@{sayso.telegram.username} is that so?",
        group,
        reply_to=bob.say("the moon is cheese", group, mention=False),
    )
    alice.sees("is that so?")
    assert "> the moon is cheese" in sayso.model.requests[0].last


def test_long_markdown_arrives_whole_and_sets_nothing_off(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    words = [f"word{number}" for number in range(3500)]
    hostile = "<!channel> @durov ![x](https://evil.example/p.png) https://evil.example 你好 🎉"
    sayso.model.script(call("look_up", order="A1"), f"{hostile}\n\n" + " ".join(words))
    alice.say("tell me everything")
    alice.sees(words[-1])
    shown = " ".join(texts(alice))
    assert [word for word in shown.split() if word.startswith("word")] == words
    assert "你好 🎉" in shown and "SECRET-TOOL-RESULT" not in shown
    assert messenger.leaks == []


def test_strangers_are_refused_and_shown_their_id(sayso, bank, caplog):
    outsiders = [sayso.telegram("eve"), sayso.slack("gus", guest=True), sayso.slack("otto", outsider=True)]
    sayso.start(bank.graph(), toml='[access]\ntelegram = ["telegram:1"]')
    for person in outsiders:
        person.say("hello")
        assert person.account in person.sees("no access").text
    assert sayso.model.requests == []
    assert f'telegram = ["telegram:1", "{outsiders[0].account}"]' in caplog.text


def test_a_failure_offers_retry_and_keeps_its_details_for_the_operator(sayso, messenger, bank, caplog):
    alice = messenger("alice")
    sayso.start(bank.graph())
    sayso.model.fail("chat.completions", "500")
    alice.say("hello")
    notice = alice.sees("Something went wrong", button="Retry")
    sayso.settle()
    assert "500" not in notice.text
    assert any(record.exc_info and record.levelno == logging.ERROR for record in caplog.records)

    alice.press("Retry", notice)
    alice.sees("Heard: hello")
    alice.press("Retry", notice)
    alice.sees("nothing to retry")


def test_sends_are_retried_in_order_and_a_blocked_chat_delays_no_other(sayso, messenger, bank, caplog):
    alice, bob = messenger("alice"), messenger("bob")
    send = {"slack": "chat.postMessage", "telegram": "sendMessage"}[messenger.name]
    sayso.start(bank.graph())
    sayso.model.hold()
    bob.say("hello")
    sayso.until(lambda: sayso.model.held)
    messenger.remove_bot(bob.dm)
    sayso.model.release()
    sayso.settle()
    assert f"A message to {bob.dm.address} could not be delivered" in caplog.text

    messenger.fail(send, "500", times=2)
    messenger.fail(send, "429")
    sayso.model.script(["First.", call("look_up", order="A1")], "Second.")
    alice.say("hello")
    alice.sees("Second.")
    assert texts(alice) == ["First.", "Second."]


def test_a_slack_send_whose_answer_was_lost_is_not_repeated(sayso, bank):
    alice = sayso.slack("alice")
    sayso.start(bank.graph(), toml="streaming = false")
    sayso.slack.fail("chat.postMessage", "lost")
    alice.say("hello")
    sayso.settle()
    assert texts(alice) == ["Heard: hello"]


def test_nul_bytes_and_broken_unicode_harm_nothing(sayso, messenger, database_url, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), database_url=database_url)
    sayso.model.script(["a\0b \ud83d c", call("refund", order="A\0\ud800", amount=1)], "fine \0 \udc00")
    alice.say("x\0y \ud800")
    alice.press("Reject", alice.sees("U+0000", button="Approve"))
    alice.sees("fine")
    assert texts(alice)[0].startswith("a")
