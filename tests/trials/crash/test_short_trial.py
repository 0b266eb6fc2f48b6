import pytest

from tests.postgres import find_programs
from tests.trials.crash import checker
from tests.trials.crash.trial import Plan, run_trial


@pytest.mark.skipif(not find_programs(), reason="Postgres is not installed")
@pytest.mark.timeout(300)
async def test_the_promises_hold_through_kills_and_a_postgres_restart(tmp_path):
    result = await run_trial(Plan(turns=80, approvals=15, kills=3, people=16, mishap_every=3), tmp_path)

    assert result.breaches == []
    assert result.figures["kills"] == 3 and result.figures["restart Postgres"] == 1
    assert result.figures["outcome unknown, run again"] + result.figures["outcome unknown, stopped"] >= 1
    assert result.figures["duplicate answers and cards on Slack"] == 0


async def test_the_checker_catches_a_broken_build(tmp_path):
    broken = "tests.trials.crash.broken_agent:graph"
    plan = Plan(
        turns=1, approvals=1, kills=1, replicas=1, people=16, patience=10, graph=broken, spoiled=False
    )
    result = await run_trial(plan, tmp_path)

    kinds = {breach.kind for breach in result.breaches}
    assert kinds >= {checker.UNAPPROVED, checker.REPEATED, checker.WRONG_CARD}
    assert checker.Breach(checker.LOST, "m3") in result.breaches
