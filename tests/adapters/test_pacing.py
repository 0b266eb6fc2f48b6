import pytest

from sayso.adapters.pacing import Pacer, Rate

RATE = Rate(1, burst=3)


class Time:
    def __init__(self):
        self.now = 0.0
        self.while_asleep = []

    async def sleep(self, seconds):
        if self.while_asleep:
            self.while_asleep.pop()()
        self.now += seconds

    def pacer(self, enabled=True):
        return Pacer(enabled=enabled, clock=lambda: self.now, sleep=self.sleep)


@pytest.fixture
def time():
    return Time()


async def turns(time, pacer, count, key="chat"):
    moments = []
    for _ in range(count):
        await pacer.wait(key, RATE)
        moments.append(time.now)
    return moments


async def test_a_burst_goes_at_once_and_the_rest_at_the_rate(time):
    assert await turns(time, time.pacer(), 5) == [0, 0, 0, 1, 2]


async def test_a_long_rest_saves_up_no_more_than_the_burst(time):
    pacer = time.pacer()
    await turns(time, pacer, 3)
    time.now = 100
    assert await turns(time, pacer, 4) == [100, 100, 100, 101]


async def test_a_busy_and_held_key_delays_no_other(time):
    pacer = time.pacer()
    await turns(time, pacer, 3)
    pacer.hold("chat", 60)
    assert await turns(time, pacer, 1, key="other") == [0]


async def test_with_pacing_off_only_a_hold_delays(time):
    pacer = time.pacer(enabled=False)
    assert await turns(time, pacer, 9) == [0] * 9
    pacer.hold("chat", 7)
    pacer.hold("chat", 2)
    assert not pacer.try_now("chat", RATE)
    assert await turns(time, pacer, 2) == [7, 7]


async def test_a_hold_reaches_those_who_already_wait(time):
    pacer = time.pacer()
    time.while_asleep.append(lambda: pacer.hold("chat", 30))
    assert await turns(time, pacer, 4) == [0, 0, 0, 30]


async def test_previews_leave_a_turn_for_a_real_message(time):
    pacer = time.pacer()
    assert [pacer.try_now("chat", RATE) for _ in range(4)] == [True, True, False, False]
    assert await turns(time, pacer, 1) == [0]


async def test_idle_keys_are_forgotten(time):
    pacer = time.pacer()
    for key in range(10_000):
        time.now += 0.1
        await pacer.wait(key, RATE)
        pacer.hold(key, 1)
    assert len(pacer) <= 2048
    assert pacer.held_for(9_999) == pytest.approx(1)
