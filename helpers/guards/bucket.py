"""A token bucket. It refuses rather than waits: a waiting recall would hold the turn."""

from math import inf
from threading import Lock

from ..core.clock import Clock


class TokenBucket:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = Lock()
        self._tokens = inf  # Full, whatever the burst turns out to be.
        self._rate = self._burst = 0.0
        self._filled_at = clock()
        self.taken = 0
        """Counted here, because an event for each pass would cost a quarter of the pass."""

    def take(self, rate: float, burst: float, cost: int = 1) -> bool:
        """`rate` is tokens a second. Both limits come with each call, because settings change live."""
        with self._lock:
            now = self._clock()
            tokens = self._tokens + (now - self._filled_at) * rate
            if tokens > burst:
                tokens = burst
            allowed = tokens >= cost
            self.taken += allowed
            self._tokens, self._filled_at, self._rate, self._burst = tokens - cost * allowed, now, rate, burst
            return allowed

    def snapshot(self) -> dict[str, float]:
        with self._lock:
            tokens = min(self._burst, self._tokens + (self._clock() - self._filled_at) * self._rate)
            return {"tokens": tokens, "rate_per_sec": self._rate}
