import re

import pytest

TURNS = 1000


@pytest.mark.timeout(300)
def test_a_thousand_turns_over_a_month_never_overflow_the_model(sayso):
    def respond(request):
        if request.messages[0]["content"].startswith('You are "summarizer"'):
            return "They counted. " + " ".join(re.findall(r"codeword \w+", request.text)[:1])
        return f"Noted {request.last.split()[0]}. " + "Some more words. " * 10

    alice = sayso.telegram("alice")
    sayso.model.respond = respond
    sayso.model.context_tokens = 8000  # The whole talk is more than ten times that.
    sayso.start("assistant", toml="[agent.options]\ncontext_tokens = 8000", slack=None)
    for turn in range(TURNS):
        alice.say(f"#{turn} " + ("codeword heliotrope " if turn == 0 else "") + "and so on " * 20, wait=False)
        alice.sees(f"Noted #{turn}.")
        if turn % 33 == 32:
            sayso.advance("1d", settle=False)
        if turn % 250 == 249:
            sayso.restart()

    sayso.advance("7d")
    alice.say("#last what was the word?")
    alice.sees("Noted #last.")
    assert len(alice.messages) == TURNS + 1
    assert not [call.error for call in sayso.model.calls if call.error]
    assert "heliotrope" in sayso.model.requests[-1].text and "7 days" in sayso.model.requests[-1].text
