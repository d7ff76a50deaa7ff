"""Recall outcomes and latency of both backends, minute by minute, for the dashboard's chart."""

from collections import Counter
from dataclasses import dataclass, field
from threading import Lock
from typing import Any

from ..core.clock import Clock
from ..core.events import RecallEnded
from ..core.outcomes import Outcome

MINUTES = 60
RESULTS = ("found", "empty", "skipped", "failed")
_RESULT_OF = {
    Outcome.OK: "found",
    Outcome.EMPTY: "empty",
    **dict.fromkeys((Outcome.TIMEOUT, Outcome.FAILED, Outcome.REJECTED, Outcome.LOADING), "failed"),
}


def result_of(outcome: Outcome) -> str:
    return _RESULT_OF.get(outcome, "skipped")


@dataclass
class _Minute:
    results: Counter[str] = field(default_factory=Counter)
    total_seconds: float = 0.0
    longest: float = 0.0

    def shown(self) -> dict[str, Any]:
        timed = self.results.total() - self.results["skipped"]
        return {
            **{result: self.results[result] for result in RESULTS},
            "avg_ms": 1000 * self.total_seconds / timed if timed else None,
            "max_ms": 1000 * self.longest if timed else None,
        }


class LastHour:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._lock = Lock()
        self._minutes: dict[int, _Minute] = {}

    def add(self, recall: RecallEnded) -> None:
        now, result = int(self._clock() // 60), result_of(recall.outcome)
        with self._lock:
            if now not in self._minutes:
                self._minutes = {at: kept for at, kept in self._minutes.items() if at > now - MINUTES}
            minute = self._minutes.setdefault(now, _Minute())
            minute.results[result] += 1
            if result != "skipped":  # A skip takes no time, and would flatter the average.
                minute.total_seconds += recall.seconds
                minute.longest = max(minute.longest, recall.seconds)

    def snapshot(self) -> list[dict[str, Any]]:
        """The oldest minute first, and the one under way last."""
        now = int(self._clock() // 60)
        with self._lock:
            return [self._minutes.get(at, _Minute()).shown() for at in range(now - MINUTES + 1, now + 1)]
