"""Keeps the open problems, and decides when one is worth the user's attention."""

from collections import deque
from collections.abc import Callable
from dataclasses import asdict
from math import inf
from threading import Lock
from time import time
from typing import Any

from ..core.clock import Clock
from ..core.events import Event, Problem, Recovered

QUIET_SECONDS = 300
RECENT_KEPT = 20


class Notices:
    def __init__(
        self, clock: Clock, notify: Callable[[Problem], None], recovered: Callable[[Problem], None]
    ) -> None:
        self._clock = clock
        self._notify = notify
        self._recovered = recovered
        self._lock = Lock()
        self._open: dict[tuple[str, str], tuple[Problem, float]] = {}
        self._recent: deque[tuple[Problem, float]] = deque(maxlen=RECENT_KEPT)
        self._notified_at: dict[tuple[str, str], float] = {}

    def __call__(self, event: Event) -> None:
        if isinstance(event, Problem):
            if self._record(event):
                self._notify(event)
        elif isinstance(event, Recovered) and (closed := self._open.pop((event.kind, event.scope), None)):
            self._recovered(closed[0])

    def reopen(self, problem: Problem, since: float) -> None:
        """One that was still open before a restart."""
        self._open.setdefault((problem.kind, problem.scope), (problem, since))

    def is_open(self, kind: str, scope: str) -> bool:
        return (kind, scope) in self._open

    def snapshot(self) -> dict[str, Any]:
        with self._lock:
            lists = {"problems": list(self._open.copy().values()), "recent": list(self._recent)}
        return {
            name: [{**asdict(problem), "since": at} for problem, at in found] for name, found in lists.items()
        }

    def _record(self, problem: Problem) -> bool:
        key = (problem.kind, problem.scope)
        with self._lock:
            if problem.passing:
                self._recent.append((problem, time()))
            else:
                self._open[key] = (problem, self._open.get(key, (problem, time()))[1])
            # An outage hits many stores at once and is one piece of news; each store's repair is its own.
            topic = key if problem.passing else (problem.kind, "")
            due = self._clock() - self._notified_at.get(topic, -inf) >= QUIET_SECONDS
            if due:
                self._notified_at[topic] = self._clock()
            return due
