"""The health probe: stuck recalls, blocked workers, event-loop lag and the process's resources."""

from asyncio import AbstractEventLoop
from collections.abc import Callable, Mapping
from contextlib import suppress
from math import inf
from time import time
from typing import Any

import psutil

from ..core.events import Counted, Noted, Problem, Recovered, log
from ..runtime import Runtime

LAG_WARNING_SECONDS = 5
DESCRIPTOR_WARNING_SHARE = 0.9


class HealthProbe:
    """Only the ticker thread calls this; the loops only report back when a ping ran."""

    def __init__(self, runtime: Runtime, loops: Callable[[], Mapping[str, AbstractEventLoop]]) -> None:
        self._runtime = runtime
        self._loops = loops
        self._probed_at = -inf
        self._pinged_at: dict[str, float] = {}
        self._worst_lag: dict[str, float] = {}
        self._blocked: set[int] = set()

    def tick(self) -> None:
        settings, now = self._runtime.settings(), self._runtime.clock()
        if settings.memorize_hard_cancel_enabled:
            self._report_blocked_workers(settings.memorize_hard_cancel_scan_sec)
        if not settings.health_probe_enabled:
            return
        self._ping_loops(now)
        if now - self._probed_at >= settings.health_probe_interval_sec:
            self._probed_at = now
            self._probe(settings.health_stuck_task_sec)

    def _report_blocked_workers(self, age: float) -> None:
        events, workers = self._runtime.events, self._runtime.bulkhead.workers_older_than(age)
        blocked = {worker["ident"] for worker in workers}
        if new := blocked - self._blocked:
            events.emit(Counted("memorize_canceller.stats", "stuck_detected", len(new)))
            log.warning("%d memory worker threads have been blocked for over %g s", len(blocked), age)
        if blocked or self._blocked:
            events.emit(Noted("memorize_canceller", {"stuck_threads": workers}))
        self._blocked = blocked

    def _ping_loops(self, now: float) -> None:
        loops = self._loops()
        self._pinged_at = {name: at for name, at in self._pinged_at.copy().items() if name in loops}
        for name, loop in loops.items():
            if name in self._pinged_at:
                self._lagged(name, self._pinged_at[name])
            else:
                self._pinged_at[name] = now
                with suppress(RuntimeError):  # It closed just now.
                    loop.call_soon_threadsafe(self._answered, name, now)

    def _answered(self, name: str, pinged_at: float) -> None:
        self._pinged_at.pop(name, None)
        self._lagged(name, pinged_at)

    def _lagged(self, name: str, pinged_at: float) -> None:
        self._worst_lag[name] = max(self._worst_lag.get(name, 0), self._runtime.clock() - pinged_at)

    def _probe(self, stuck_age: float) -> None:
        events = self._runtime.events
        lags, self._worst_lag = self._worst_lag.copy(), {}
        stuck = sum(task["age_sec"] >= stuck_age for task in self._runtime.watchdog.snapshot().values())
        warnings = [
            f"The {name} event loop was blocked for {lag:.0f} s."
            for name, lag in lags.items()
            if lag >= LAG_WARNING_SECONDS
        ]
        if stuck:
            warnings.append(f"{stuck} recalls have been running for over {stuck_age:g} s.")
        process = _process_figures()
        if process["descriptors"] >= DESCRIPTOR_WARNING_SHARE * (process["descriptor_limit"] or inf):
            warnings.append(
                f"{process['descriptors']} of {process['descriptor_limit']} descriptors are open."
            )
            advice = f"{warnings[-1]} Restart Agent Zero or raise its limit (ulimit -n) before saves fail."
            events.emit(Problem("descriptors", "process", "Agent Zero is running out of files", advice))
        else:
            events.emit(Recovered("descriptors", "process"))
        for warning in warnings:
            log.warning(warning)
            events.emit(Counted("telemetry.counters", "health_warnings"))
        found = {"checked_at": time(), "stuck_tasks": stuck, "loop_lag_sec": lags, "warnings": warnings}
        events.emit(Noted("health", {**found, "process": process}))


def _process_figures() -> dict[str, Any]:
    process = psutil.Process()
    limit = process.rlimit(psutil.RLIMIT_NOFILE)[0] if psutil.LINUX else 0
    return {
        "rss_bytes": process.memory_info().rss,
        "threads": process.num_threads(),
        "descriptors": process.num_fds() if psutil.POSIX else 0,
        "descriptor_limit": limit if limit > 0 else None,
    }
