"""Folds the event stream into the counters and latencies of `stats`."""

from collections import Counter, deque
from collections.abc import Callable
from math import ceil
from threading import Lock
from time import time
from typing import Any

from ..core.events import Counted, Event, InternalError, Noted, RecallEnded, RecallStarted, Written
from ..core.outcomes import Outcome
from ..core.settings import Settings

COUNTERS = "telemetry.counters"
MOST_AGENTS = 10_000
_COUNTER_OF = {outcome: f"recall_{outcome}" for outcome in Outcome} | {
    Outcome.OK: "recall_succeeded",
    Outcome.LOADING: "recall_store_loading",
}
_OTHER_COUNTERS = (
    "recall_started",
    "recall_late",
    "recall_late_used",
    "stuck_tasks_cancelled",
    "health_warnings",
    "internal_errors",
)
_TIMED = (Outcome.OK, Outcome.EMPTY, Outcome.TIMEOUT, Outcome.FAILED)


class Telemetry:
    """The `telemetry` section is about native recall. Other backends count in sections of their own."""

    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._lock = Lock()
        self._started_at = time()
        self._counts = Counter({(COUNTERS, name): 0 for name in (*_COUNTER_OF.values(), *_OTHER_COUNTERS)})
        self._notes: dict[tuple[str, str], object] = {}
        self._latencies: deque[float] = deque()
        self._agents: set[str] = set()

    def __call__(self, event: Event) -> None:
        with self._lock:
            match event:
                case Counted(section, name, amount):
                    if section != COUNTERS or self._settings().telemetry_enabled:
                        self._counts[section, name] += amount
                case Noted(section, fields):
                    self._notes.update({(section, name): value for name, value in fields.items()})
                case Written(result, seconds):
                    self._counts["ledger.writes", result] += 1
                    if seconds is not None:
                        self._notes["ledger", "last_write_sec"] = seconds
                case InternalError(where, error_type):
                    self._counts[COUNTERS, "internal_errors"] += 1
                    self._notes["telemetry", "last_internal_error"] = f"{error_type} in {where}"
                case RecallStarted("native", _, agent) if self._settings().telemetry_enabled:
                    self._counts[COUNTERS, "recall_started"] += 1
                    if len(self._agents) < MOST_AGENTS:
                        self._agents.add(agent)
                case RecallEnded(backend="native") if self._settings().telemetry_enabled:
                    self._recall_ended(event)

    def write_into(self, stats: dict[str, Any]) -> None:
        """Lay what was counted and noted over the sections' starting values."""
        with self._lock:
            values = {**self._counts, **self._notes}
            latencies, agents = sorted(self._latencies), len(self._agents)
        stats["telemetry"] = {
            "uptime_sec": time() - self._started_at,
            "started_at": self._started_at,
            **dict.fromkeys(("last_outcome", "last_outcome_at", "last_error", "last_internal_error")),
            "agents_seen": agents,
            "latency": _summary(latencies),
        }
        for (path, name), value in values.items():
            section = stats
            for part in path.split("."):
                section = section.setdefault(part, {})
            section[name] = value

    def _recall_ended(self, recall: RecallEnded) -> None:
        self._counts[COUNTERS, _COUNTER_OF[recall.outcome]] += 1
        self._notes["telemetry", "last_outcome"] = recall.outcome.value
        self._notes["telemetry", "last_outcome_at"] = time()
        if recall.outcome in (Outcome.TIMEOUT, Outcome.FAILED, Outcome.REJECTED):
            self._notes["telemetry", "last_error"] = recall.detail
        if recall.outcome in _TIMED:
            self._latencies.append(recall.seconds * 1000)
            while len(self._latencies) > self._settings().telemetry_max_samples:
                self._latencies.popleft()


def _summary(ordered: list[float]) -> dict[str, float]:
    samples = ordered or [0.0]
    summary = {"count": len(ordered), "avg_ms": sum(samples) / len(samples), "max_ms": samples[-1]}
    for rank in (50, 95, 99):
        summary[f"p{rank}_ms"] = summary[f"p{rank}"] = samples[ceil(len(samples) * rank / 100) - 1]
    return summary
