"""A worker outlasts its turn, in case the person writes again."""

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from sayso.bots import jobs


def start(sayso, **options):
    sayso.model.respond = lambda request: f"Heard {request.last}"
    return sayso.start(create_agent(ChatOpenAI(model="sandbox")), **options)


def test_idle_workers_give_way_to_other_conversations(sayso, monkeypatch):
    monkeypatch.setattr(jobs, "LINGER_SECONDS", 3600)
    start(sayso, toml="limits.concurrent_turns = 4")
    for name in [f"person{number}" for number in range(7)] * 2:
        sayso.slack(name).say(name)
        sayso.slack(name).sees(f"Heard {name}")


def test_what_is_erased_while_a_worker_idles_does_not_reach_the_model(sayso, monkeypatch):
    monkeypatch.setattr(jobs, "LINGER_SECONDS", 3600)
    bot, alice = start(sayso), sayso.slack("alice")
    alice.say("my secret")
    alice.sees("Heard my secret")
    sayso.settle()
    assert bot.cli("erase", alice.account, "--yes").returncode == 0

    alice.say("hello")
    alice.sees("Heard hello")
    assert [request.text for request in sayso.model.requests] == ["my secret", "hello"]
