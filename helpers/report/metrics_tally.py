"""What Prometheus needs and `stats` does not keep: both backends' outcomes and latencies since the start."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from threading import Lock

from ..core.events import Event, RecallEnded, Written
from ..core.outcomes import Outcome
from ..hindsight.events import Activity

BACKENDS = ("native", "hindsight")
BOUNDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0)
_WRITE_OUTCOMES = {
    "native": ("stored", "stored_without_vector", "refused", "failed"),
    "hindsight": ("queued", "stored", "retrying", "parked", "failed"),
}
# A recall that a guard skipped took no time, and would make an outage look fast.
_TIMED = (Outcome.OK, Outcome.EMPTY, Outcome.TIMEOUT, Outcome.LOADING, Outcome.FAILED)


@dataclass
class Latencies:
    counts: list[int] = field(default_factory=lambda: [0] * (len(BOUNDS) + 1))
    total: float = 0.0

    def add(self, seconds: float) -> None:
        self.counts[bisect_left(BOUNDS, seconds)] += 1
        self.total += seconds

    def buckets(self) -> list[tuple[str, int]]:
        return list(zip([*map(str, BOUNDS), "+Inf"], accumulate(self.counts), strict=True))


@dataclass
class Calls:
    outcomes: Counter[tuple[str, str]]
    """By backend and outcome. Each starts at 0, or `increase()` would miss the first of its kind."""
    latencies: dict[str, Latencies] = field(default_factory=lambda: {name: Latencies() for name in BACKENDS})

    def copy(self) -> "Calls":
        latencies = {name: Latencies(one.counts.copy(), one.total) for name, one in self.latencies.items()}
        return Calls(self.outcomes.copy(), latencies)


class Tally:
    def __init__(self) -> None:
        self._lock = Lock()
        self._recalls = Calls(Counter({(name, end.value): 0 for name in BACKENDS for end in Outcome}))
        self._writes = Calls(Counter({(name, end): 0 for name in BACKENDS for end in _WRITE_OUTCOMES[name]}))

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case RecallEnded(backend, _, outcome, seconds):
                    self._recalls.outcomes[backend, outcome.value] += 1
                    if outcome in _TIMED:
                        self._recalls.latencies[backend].add(seconds)
                case Written():
                    self._writes.outcomes["native", event.result] += 1
                    if event.seconds is not None:
                        self._writes.latencies["native"].add(event.seconds)
                case Activity("retain", end, seconds=seconds, items=items):
                    self._writes.outcomes["hindsight", str(end)] += items or 1
                    if end == "stored":
                        self._writes.latencies["hindsight"].add(seconds)

    def snapshot(self) -> tuple[Calls, Calls]:
        """Recalls and writes."""
        with self._lock:
            return self._recalls.copy(), self._writes.copy()
