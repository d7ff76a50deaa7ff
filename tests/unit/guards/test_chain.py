import asyncio

import pytest

from helpers.core.events import Problem, Recovered
from helpers.core.outcomes import Outcome, Unavailable
from helpers.guards.chain import GuardChain
from helpers.runtime import MEMORY
from tests.unit.fakes import FakeClock, ProviderError, RecordedEvents, settings

DOWN = ProviderError(500, "down")


class Rig:
    def __init__(self, **saved):
        self.clock, self.events, self.settings = FakeClock(), RecordedEvents(), settings(**saved)
        self.chain = GuardChain(MEMORY, self.clock, self.events)

    def reaches(self, scope, error=None, charge=False):
        """Whether the call was made."""
        calls = []

        async def call():
            calls.append(scope)
            if error:
                raise error

        try:
            asyncio.run(self.chain.run(scope, self.settings, call, deadline=60, charge=charge))
        except (Unavailable, asyncio.CancelledError):
            assert error or not calls
        return bool(calls)


def test_one_broken_scope_never_stops_another():
    rig = Rig(per_subdir_breaker_enabled=False)
    assert all(rig.reaches("broken", DOWN) for _ in range(20))
    assert rig.reaches("healthy")


def test_failures_in_two_scopes_stop_a_third():
    rig = Rig()
    assert all(rig.reaches(scope, DOWN) for scope in ("a", "a", "b"))
    assert not rig.reaches("c")


def test_a_blip_that_is_over_does_not_help_one_broken_scope_open_the_global_breaker():
    rig = Rig()
    assert rig.reaches("b", DOWN) and rig.reaches("b")
    assert rig.reaches("a", DOWN) and rig.reaches("a", DOWN)
    assert rig.reaches("c")


def test_a_scope_that_stays_broken_does_not_keep_the_global_breaker_open():
    rig = Rig()
    for scope in ("a", "a", "b"):
        rig.reaches(scope, DOWN)
    rig.clock.now += 91
    assert rig.reaches("a", DOWN)
    assert rig.reaches("b") and rig.reaches("c")
    assert not rig.reaches("a")


@pytest.mark.parametrize("error", [ProviderError(400, "bad input"), asyncio.CancelledError()])
def test_rejections_and_cancellations_are_not_failures_and_hand_the_probe_back(error):
    rig = Rig()
    assert all(rig.reaches("a", error) for _ in range(5))
    assert [rig.reaches("a", DOWN) for _ in range(3)] == [True, True, False]
    rig.clock.now += 91
    assert rig.reaches("a", error) and rig.reaches("a")


def test_a_throttled_call_hands_the_probe_back_and_a_skipped_one_costs_no_token():
    rig = Rig(rate_limiter_burst=3, rate_limiter_max_per_min=0.01)
    assert [rig.reaches("a", DOWN, charge=True) for _ in range(9)].count(True) == 2
    rig.clock.now += 91
    assert rig.reaches("a", DOWN, charge=True)
    rig.clock.now += 200
    assert not rig.reaches("a", charge=True)
    assert rig.reaches("a")


def test_observe_only_lets_everything_through():
    rig = Rig(observe_only=True, rate_limiter_burst=1)
    assert all(rig.reaches("a", DOWN, charge=True) for _ in range(6))
    assert rig.chain.snapshot()["breakers"]["a"]["state"] == "open"


def test_reset_lets_calls_through_and_closes_the_problem():
    rig = Rig(per_subdir_breaker_threshold=1)
    rig.reaches("a", DOWN)
    assert "down" in rig.events.of(Problem)[0].message
    assert not rig.chain.reset("unknown") and not rig.reaches("a")
    assert rig.chain.reset("a") and rig.events.of(Recovered) == [Recovered("memory_failing", "a")]
    assert rig.reaches("a")


def test_a_missed_deadline_fails_at_once_and_the_late_answer_does_not_undo_it():
    rig = Rig(per_subdir_breaker_threshold=1)

    async def story():
        missed = asyncio.Event()
        rig.events.subscribe(lambda event: isinstance(event, Problem) and missed.set())

        async def slow():
            await missed.wait()
            return "late"

        return await rig.chain.run("a", rig.settings, slow, deadline=0, linger=True)

    assert asyncio.run(story()) == "late"
    assert not rig.reaches("a") and not rig.events.of(Recovered)


def test_without_linger_the_call_is_cancelled_at_the_deadline():
    rig = Rig()
    with pytest.raises(Unavailable) as raised:
        asyncio.run(rig.chain.run("a", rig.settings, asyncio.Event().wait, deadline=0))
    assert raised.value.outcome is Outcome.TIMEOUT
