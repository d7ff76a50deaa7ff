from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from helpers.guards.bucket import TokenBucket
from tests.unit.fakes import FakeClock

SECONDS_PER_TOKEN, BURST = 4, 3


class BucketAgainstSchedule(RuleBasedStateMachine):
    """The model is the cell-rate algorithm, which keeps a time rather than tokens."""

    def __init__(self):
        super().__init__()
        self.clock = FakeClock()
        self.bucket = TokenBucket(self.clock)
        self.paid_until = 0

    @rule(seconds=st.sampled_from([0.25, 1, 4, 7, 600]))
    def wait(self, seconds):
        self.clock.now += seconds

    @rule(times=st.integers(1, 5))
    def take(self, times):
        for _ in range(times):
            allowed = self.paid_until - self.clock.now <= (BURST - 1) * SECONDS_PER_TOKEN
            assert self.bucket.take(1 / SECONDS_PER_TOKEN, BURST) == allowed
            if allowed:
                self.paid_until = max(self.paid_until, self.clock.now) + SECONDS_PER_TOKEN


TestBucketAgainstSchedule = BucketAgainstSchedule.TestCase
TestBucketAgainstSchedule.settings = settings(derandomize=True, max_examples=60, deadline=None)


def test_a_smaller_burst_applies_at_once():
    bucket = TokenBucket(FakeClock())
    bucket.take(1, 100)
    assert [bucket.take(1, 2) for _ in range(3)] == [True, True, False]
