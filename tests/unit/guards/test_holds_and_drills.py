import asyncio

import pytest

from helpers.core.events import Problem, Recovered
from helpers.core.outcomes import Outcome, Unavailable
from helpers.guards.chain import GuardChain
from helpers.guards.drill import Drill
from helpers.runtime import MEMORY
from tests.unit.fakes import FakeClock, RecordedEvents, settings


class Rig:
    def __init__(self):
        self.clock, self.events, self.calls = FakeClock(), RecordedEvents(), []
        self.chain = GuardChain(MEMORY, self.clock, self.events)

    async def run(self, scope, linger=True, **saved):
        async def call():
            self.calls.append(scope)
            return Outcome.OK

        try:
            return await self.chain.run(scope, settings(**saved), call, deadline=5, linger=linger)
        except Unavailable as refusal:
            return refusal.outcome

    def outcome(self, scope="a", **options):
        return asyncio.run(self.run(scope, **options))


@pytest.fixture
def rig():
    return Rig()


@pytest.mark.parametrize("saved", [{}, {"observe_only": True}, {"per_subdir_breaker_enabled": False}])
def test_a_held_breaker_lets_no_call_through_until_it_is_reset(rig, saved):
    rig.chain.holds.hold("a")
    rig.clock.now += 10**6

    assert [rig.outcome(scope, **saved) for scope in "ab"] == [Outcome.BREAKER_OPEN, Outcome.OK]
    assert rig.chain.refusal("a", settings(**saved))
    assert rig.chain.reset("a")
    rig.outcome("a", **saved)
    assert rig.calls == ["b", "a"]
    assert rig.events.of(Problem)[0].kind == rig.events.of(Recovered)[0].kind == "memory_held"


def test_holding_the_backend_outlasts_the_reset_of_one_scope(rig):
    rig.chain.holds.hold(None)
    rig.chain.reset("a")

    assert rig.outcome("a") is Outcome.BREAKER_OPEN
    assert rig.chain.snapshot()["global"]["state"] == "open"


def test_a_failing_drill_opens_the_breaker_and_its_end_closes_it(rig):
    rig.chain.drill = Drill("failing", 0, rig.clock() + 60, rig.clock)

    assert [rig.outcome() for _ in range(3)] == [Outcome.FAILED, Outcome.FAILED, Outcome.BREAKER_OPEN]
    assert not rig.calls
    rig.chain.end_drill()
    assert rig.outcome() is Outcome.OK


def test_a_drill_spares_writes_and_stops_by_the_clock(rig):
    rig.chain.drill = Drill("failing", 0, rig.clock() + 60, rig.clock)

    assert rig.outcome(linger=False) is Outcome.OK
    rig.clock.now += 60
    assert rig.outcome() is Outcome.OK


def test_a_slow_drill_holds_the_call_back_for_its_delay(rig, monkeypatch):
    async def pass_time(seconds):
        assert not rig.calls
        rig.clock.now += 1

    monkeypatch.setattr(asyncio, "sleep", pass_time)
    began = rig.clock()
    rig.chain.drill = Drill("slow", 10, began + 60, rig.clock)

    assert rig.outcome() is Outcome.OK
    assert rig.clock() - began == 10
