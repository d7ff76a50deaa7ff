"""What Prometheus needs and `stats` does not keep: both backends' outcomes and latencies since the start."""

from collections import Counter, deque
from threading import Lock
from typing import Any

from ..core.events import Event, RecallEnded, Written
from ..core.outcomes import Outcome
from ..hindsight.events import Activity

BACKENDS = ("native", "hindsight")
BOUNDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0)
MOST_WAITING = 10_000
_WRITE_OUTCOMES = {
    "native": ("stored", "stored_without_vector", "refused", "failed"),
    "hindsight": ("queued", "stored", "retrying", "parked", "failed"),
}
# A recall that a guard skipped took no time, and would make an outage look fast.
_TIMED = (Outcome.OK, Outcome.EMPTY, Outcome.TIMEOUT, Outcome.LOADING, Outcome.FAILED)


class Tally:
    """prometheus-client may be installed late, so the newest latencies wait until `histograms` is called."""

    def __init__(self) -> None:
        self._lock = Lock()
        # By backend and outcome. Each starts at 0, or `increase()` would miss the first of its kind.
        self.recalls = Counter({(name, end.value): 0 for name in BACKENDS for end in Outcome})
        self.writes = Counter({(name, end): 0 for name in BACKENDS for end in _WRITE_OUTCOMES[name]})
        self._waiting: deque[tuple[str, str, float]] = deque(maxlen=MOST_WAITING)
        self._histograms: dict[tuple[str, str], Any] = {}

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case RecallEnded(backend, _, outcome, seconds):
                    self.recalls[backend, outcome.value] += 1
                    if outcome in _TIMED:
                        self._waiting.append(("recall", backend, seconds))
                case Written():
                    self.writes["native", event.result] += 1
                    if event.seconds is not None:
                        self._waiting.append(("write", "native", event.seconds))
                case Activity("retain", end, seconds=seconds, items=items):
                    self.writes["hindsight", str(end)] += items or 1
                    if end == "stored":
                        self._waiting.append(("write", "hindsight", seconds))

    def histograms(self, prometheus: Any) -> dict[tuple[str, str], Any]:
        """By recall or write and by backend, with every latency that has waited."""
        with self._lock:
            self._histograms = self._histograms or {
                (call, backend): prometheus.Histogram(call, "", buckets=BOUNDS, registry=None)
                for call in ("recall", "write")
                for backend in BACKENDS
            }
            while self._waiting:
                call, backend, seconds = self._waiting.popleft()
                self._histograms[call, backend].observe(seconds)
        return self._histograms
