from tests.shapes.cast import PASSES, answers, edit_and_approve, objects, options


def test_a_draft_is_revised_until_it_passes_and_an_edit_is_the_answer(sayso, cast):
    cast(reviewer=[objects("Too long."), PASSES])
    sayso.start("review")
    alice = sayso.slack("alice")

    alice.say("Write a notice")
    card = alice.sees("author 2", button="Approve")
    assert "The reviewer passed" in card.text
    assert "author 1" in cast.tasks("author")[1] and "Too long." in cast.tasks("author")[1]
    sayso.restart()
    edit_and_approve(alice, card, {"text": "We close at noon."})

    sayso.settle()
    assert answers(alice) == ["We close at noon."]
    assert cast.roles == ["author", "reviewer"] * 2


def test_rounds_and_returns_both_run_out(sayso, cast):
    cast(reviewer=["Still vague."])
    sayso.start("review", toml=options("max_rounds = 2\nmax_returns = 1"))
    alice = sayso.telegram("alice")

    alice.say("Write a notice")
    card = alice.sees("author 2", button="Approve")
    assert "limit of 2 rounds is reached: Still vague." in card.text
    alice.fill(card, "Name the date", button="Reject with reason")
    card = alice.sees("author 4", button="Approve")
    assert all("Name the date" in task for task in cast.tasks("author")[2:] + cast.tasks("reviewer")[2:])
    alice.fill(card, "Again", button="Reject with reason")

    alice.sees("sent back 2 times")
    assert len(cast.roles) == 8


def test_a_draft_that_is_rejected_withdrawn_or_expired_is_not_rewritten(sayso, cast):
    cast(reviewer=[PASSES])
    alice, dana = sayso.slack("alice"), sayso.slack("dana")
    rule = f'[[rules]]\naction = "draft"\napprovers = ["{dana.account}"]\nsend_to = "dm"\nexpire_after = "1h"'
    sayso.start("review", toml=rule)

    for number, end in enumerate(
        [
            lambda: dana.press("Reject", dana.sees("author 1", button="Approve")),
            lambda: alice.press("Withdraw", alice.sees("author 2", button="Withdraw")),
            lambda: sayso.advance("2h"),
        ],
        1,
    ):
        alice.say(f"Write notice {number}")
        sayso.settle()
        end()
        alice.sees("The draft was not approved")
    assert cast.roles == ["author", "reviewer"] * 3
