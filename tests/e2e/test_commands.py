from dataclasses import replace

from langchain_core.messages import AIMessage
from langgraph.config import get_store
from langgraph.graph import START, MessagesState, StateGraph

from sayso.approvals import speaker
from sayso.bots import operator
from tests.e2e.bank import texts


def talk(person, *words):
    for word in words:
        person.say(word)
        person.sees(f"Heard: {word}")


def heard(sayso):
    return [message["content"] for message in sayso.model.requests[-1].messages if message["role"] == "user"]


def test_new_starts_afresh_and_keeps_open_requests_working(sayso, messenger, database_url, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), database_url=database_url)
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    alice.command("status")
    assert "refund" in alice.sees("waiting for a decision").text
    alice.command("new")
    alice.sees("new conversation")
    talk(alice, "new")
    assert heard(sayso) == ["new"]

    alice.press("Approve", card)
    alice.sees("Heard: refunded")
    assert bank.paid == [("A1", 900)] and heard(sayso) == ["refund 900"]


def test_commands_work_inside_a_slack_thread(sayso, bank):
    alice = sayso.slack("alice")
    sayso.start(bank.graph())
    thread = alice.say("hello", sayso.slack.room("ops", alice)).thread
    alice.sees("Heard:")
    alice.say("!status", thread, mention=False)
    alice.sees("Nothing is running", thread)
    alice.say("help", thread)
    alice.sees("!undo", thread)


def test_telegram_has_the_commands_in_its_menu(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    alice.say("/start")
    alice.sees("Show the commands")
    assert all(
        name in str(sayso.telegram.commands) for name in ("new", "status", "undo", "history", "forget")
    )


def test_undo_takes_back_turns_and_names_what_already_happened(sayso, messenger, database_url, bank):
    alice = messenger("alice")
    sayso.start(bank.graph(), database_url=database_url)
    talk(alice, "one")
    alice.say("refund 900")
    alice.press("Approve")
    alice.sees("Heard: refunded")
    alice.say("refund 50")
    open_card = alice.sees("50", button="Approve")

    alice.command("undo")
    assert "already happened" not in alice.sees("before “refund 50”").text
    alice.command("undo")
    assert "900" in alice.sees("already happened").text
    alice.press("Approve", open_card)
    alice.sees("already settled. Closed")
    talk(alice, "two")
    assert heard(sayso) == ["one", "two"] and open_card.now.labels == []

    alice.say("refund 900")
    alice.sees("already approved earlier", button="Approve")
    assert bank.paid == [("A1", 900)]


def test_history_continues_from_a_point_or_with_a_changed_message(sayso, messenger, bank):
    alice = messenger("alice")
    sayso.start(bank.graph())
    talk(alice, "one", "two", "three")
    alice.command("history")
    points = alice.sees("Pick a point")
    alice.press("2", points)
    second = alice.sees("two", button="Continue from here")
    assert "Edit state" not in second.labels
    alice.press("Continue from here", second)
    alice.sees("went back")
    talk(alice, "four")
    assert heard(sayso) == ["one", "two", "four"]

    alice.fill(second, "zwei", button="Change the message")
    alice.sees("Heard: zwei")
    assert heard(sayso) == ["one", "zwei"]
    alice.press("3", points)
    alice.sees("no longer part of this conversation")


class Counting(MessagesState):
    count: int


def graph_of(answer, state=MessagesState):
    return StateGraph(state).add_node("answer", answer).add_edge(START, "answer")


def test_an_operator_can_go_back_with_edited_state(sayso, messenger):
    def count(state):
        total = state.get("count", 0) + 1
        return {"count": total, "messages": [AIMessage(f"Count {total}")]}

    alice = messenger("alice")
    sayso.start(graph_of(count, Counting), toml=f'operators = ["{alice.account}"]')
    for total in (1, 2):
        alice.say("go")
        alice.sees(f"Count {total}")
    alice.command("history")
    alice.press("2")
    alice.fill(alice.sees(button="Edit state"), {"count": "41"}, button="Edit state")
    alice.sees("Count 42")


def test_going_back_cannot_abandon_someone_elses_request(sayso, messenger, bank):
    alice, bob = messenger("alice"), messenger("bob")
    sayso.start(bank.graph())
    thread = alice.say("refund 900", messenger.room("ops", alice, bob)).thread
    card = alice.sees("900", button="Approve")
    bob.say("undo", thread)
    bob.sees("Someone else's request is open")
    assert "Approve" in card.now.labels


def test_people_admitted_only_by_everyone_get_fewer_commands(sayso, bank):
    carla = sayso.telegram("carla")
    sayso.start(bank.graph(), toml='default_approvers = ["slack:U1"]\n[access]\ntelegram = ["everyone"]')
    talk(carla, "one")
    for name in ("undo", "history", "agent"):
        carla.command(name)
        carla.sees("not available to you")
    carla.command("help")
    assert "undo" not in carla.sees("Show the commands").text


def parrot():
    return graph_of(lambda state: {"messages": [AIMessage(f"Parrot, {len(state['messages'])} so far")]})


def test_agents_are_chosen_by_channel_or_command_and_keep_their_own_threads(sayso, messenger, bank):
    alice = messenger("alice")
    aviary = messenger.room("aviary", alice)
    sayso.start(
        bank.graph(), toml=f'[agents.parrot]\ngraph = "{__name__}:parrot"\nchannels = ["{aviary.address}"]'
    )
    alice.say("hello", aviary)
    alice.sees("Parrot, 1 so far", aviary)
    talk(alice, "one")
    alice.command("agent")
    alice.press("parrot")
    alice.sees("now talking to parrot")
    sayso.restart()
    alice.say("hello")
    alice.sees("Parrot, 1 so far", alice.dm)
    alice.command("agent Main")
    alice.sees("now talking to main")
    talk(alice, "two")
    assert heard(sayso) == ["one", "two"]


def test_forget_erases_one_persons_memory(sayso, messenger):
    def remember(state):
        namespace, word = speaker().store_namespace, state["messages"][-1].text
        get_store().put(namespace, word, {})
        return {
            "messages": [
                AIMessage("Known: " + " ".join(sorted(item.key for item in get_store().search(namespace))))
            ]
        }

    alice, bob = messenger("alice"), messenger("bob")
    sayso.start(graph_of(remember))
    for person in (alice, bob):
        person.say("apples")
        person.sees("Known: apples")
    alice.command("forget")
    alice.sees("erased")
    for person in (alice, bob):
        person.say("pears")
    sayso.settle()
    assert (texts(alice)[-1], texts(bob)[-1]) == ("Known: pears", "Known: apples pears")


def test_undo_in_a_forked_conversation_keeps_what_was_forked(sayso, bank):
    alice = sayso.slack("alice")
    bot = sayso.start(bank.graph())
    talk(alice, "one")
    sayso.settle()
    with operator.connected(bot.settings) as services:
        bot.call(operator.fork, services, alice.dm.address)
    talk(alice, "two")
    alice.command("undo")
    talk(alice, "three")
    assert heard(sayso) == ["one", "three"]


def test_a_button_that_names_no_offered_command_takes_nothing_back(sayso, bank):
    carla = sayso.telegram("carla")
    sayso.start(bank.graph(), toml='default_approvers = ["slack:U1"]\n[access]\ntelegram = ["everyone"]')
    talk(carla, "one", "two")
    sayso.model.fail("chat.completions", "500")
    carla.say("three")
    failure = carla.sees(button="Retry")
    carla.press(replace(failure.button("Retry"), data="do:back:1"), failure)
    talk(carla, "four")
    assert heard(sayso)[:2] == ["one", "two"]


def test_buttons_work_in_a_thread_that_continues_a_slack_dm(sayso, bank):
    alice = sayso.slack("alice")
    sayso.start(bank.graph())
    alice.say("one")
    thread = alice.sees("Heard: one").thread
    sayso.model.fail("chat.completions", "500")
    alice.say("two", thread, mention=False)
    alice.press("Retry", alice.sees("went wrong", thread))
    alice.sees("Heard: two", thread)


def test_a_slash_command_in_a_slack_channel_does_not_pretend_to_reach_a_thread(sayso, bank):
    alice = sayso.slack("alice")
    room = sayso.slack.room("ops", alice)
    sayso.start(bank.graph())
    alice.command("new", room)
    assert "!new" in alice.sees(place=room).text


def test_forget_starts_afresh_with_every_agent(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph(), toml=f'[agents.parrot]\ngraph = "{__name__}:parrot"')
    talk(alice, "my secret")
    for command in ("agent parrot", "forget", "agent main"):
        alice.command(command)
    talk(alice, "two")
    assert heard(sayso) == ["two"]


def test_a_chat_keeps_its_agent_when_it_becomes_a_supergroup(sayso, bank):
    alice = sayso.telegram("alice")
    aviary = sayso.telegram.room("aviary", alice, basic=True)
    sayso.start(
        bank.graph(), toml=f'[agents.parrot]\ngraph = "{__name__}:parrot"\nchannels = ["{aviary.address}"]'
    )
    alice.say("hello", aviary)
    alice.sees("Parrot, 1 so far")
    supergroup = sayso.telegram.migrate(aviary)
    alice.say("again", supergroup)
    assert alice.sees(place=supergroup).text == "Parrot, 3 so far"


def test_cancel_closes_a_form_rather_than_filling_it(sayso, bank):
    alice = sayso.telegram("alice")
    sayso.start(bank.graph())
    alice.say("refund 900")
    card = alice.sees("900", button="Approve")
    alice.press("Reject with reason", card)
    alice.say("/cancel")
    sayso.settle()
    assert texts(alice)[-1] == "The form is closed." and "Approve" in card.now.labels
