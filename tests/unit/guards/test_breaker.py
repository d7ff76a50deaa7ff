from concurrent.futures import ThreadPoolExecutor
from random import Random

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from helpers.guards.breaker import Breaker, BreakerPolicy
from tests.unit.fakes import FakeClock

POLICY = BreakerPolicy(window=30, threshold=3, cooldown=10)


def opened_breaker(clock, seed=0):
    breaker = Breaker(clock, Random(seed))
    for _ in range(POLICY.threshold):
        breaker.fail(breaker.acquire(), POLICY)
    return breaker


def test_of_many_threads_exactly_one_probes():
    clock = FakeClock()
    breaker = opened_breaker(clock)
    clock.now += POLICY.cooldown
    with ThreadPoolExecutor(16) as pool:
        tickets = list(pool.map(lambda _: breaker.acquire(), range(200)))
    assert sum(ticket is not None for ticket in tickets) == 1


def test_the_cooldown_grows_with_jitter_up_to_tenfold():
    def cooldowns(seed):
        clock = FakeClock()
        breaker = opened_breaker(clock, seed)
        for _ in range(7):
            yield breaker.cooldown_remaining
            clock.now += breaker.cooldown_remaining + 0.001
            breaker.fail(breaker.acquire(), POLICY)

    for cooldown, longest in zip(cooldowns(1), (10, 20, 40, 80, 100, 100, 100), strict=True):
        assert 0.75 * longest <= cooldown <= longest
    assert list(cooldowns(1)) != list(cooldowns(2))


class BreakerAgainstModel(RuleBasedStateMachine):
    """The model is a list of failure times, a time of reopening, and the set of calls that still matter."""

    def __init__(self):
        super().__init__()
        self.clock = FakeClock()
        self.breaker = Breaker(self.clock, Random(0))
        self.calls, self.current, self.failures, self.retry_at = {}, set(), [], None

    def change_state(self, retry_at):
        self.current, self.failures, self.retry_at = set(), [], retry_at

    @rule(seconds=st.sampled_from([0.5, 9, 11, 29, 31, 101]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule(times=st.integers(1, 3))
    def call(self, times):
        for _ in range(times):
            allowed = self.retry_at is None or (self.clock.now >= self.retry_at and not self.current)
            ticket = self.breaker.acquire()
            assert (ticket is not None) == allowed
            if allowed:
                self.calls[call := object()] = ticket
                self.current.add(call)

    @precondition(lambda self: self.calls)
    @rule(pick=st.integers(0, 9), how=st.sampled_from(["fail", "fail", "fail", "succeed", "release"]))
    def end(self, pick, how):
        call = list(self.calls)[pick % len(self.calls)]
        getattr(self.breaker, how)(self.calls.pop(call), *([POLICY] if how == "fail" else []))
        if call not in self.current:
            return
        self.current.remove(call)
        now, probing = self.clock.now, self.retry_at is not None
        if how == "succeed" and probing:
            self.change_state(None)
        elif how == "fail" and probing:
            assert 15 <= self.breaker.cooldown_remaining <= 100
            self.change_state(now + self.breaker.cooldown_remaining)
        elif how == "fail":
            self.failures.append(now)
            if sum(now - at < POLICY.window for at in self.failures) >= POLICY.threshold:
                self.change_state(now + POLICY.cooldown)

    @precondition(lambda self: self.retry_at)
    @rule()
    def reset(self):
        self.breaker.reset()
        self.change_state(None)

    @invariant()
    def states_agree(self):
        expected = (
            "closed" if self.retry_at is None else "open" if self.clock.now < self.retry_at else "half_open"
        )
        assert self.breaker.state == expected


TestBreakerAgainstModel = BreakerAgainstModel.TestCase
TestBreakerAgainstModel.settings = settings(
    derandomize=True, max_examples=100, stateful_step_count=80, deadline=None
)
