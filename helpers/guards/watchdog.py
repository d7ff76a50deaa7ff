"""Owns every recall task from birth to end."""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeVar

from ..core.clock import Clock, to_epoch
from ..core.events import Counted, EventStream
from ..core.settings import Settings

T = TypeVar("T")


@dataclass(eq=False)
class Watched:
    task: asyncio.Task[Any]
    chat: str
    iteration: int
    started_at: float
    hard_cap: float | None
    cancelled_because: str = ""
    hit_cap: bool = False

    def cancel(self, because: str) -> None:
        """From any thread."""
        self.cancelled_because = self.cancelled_because or because
        with suppress(RuntimeError):  # Its loop has closed, and the task went with it.
            self.task.get_loop().call_soon_threadsafe(self.task.cancel)


class RecallWatchdog:
    def __init__(self, clock: Clock, events: EventStream) -> None:
        self._clock = clock
        self._events = events
        self._ids = count(1)
        self._live: dict[str, Watched] = {}

    def start(
        self, recall: Coroutine[Any, Any, T], settings: Settings, *, chat: str, iteration: int
    ) -> Watched:
        """Run `recall` as a task on the current loop. The caller retrieves its result or exception."""
        task = asyncio.create_task(recall)
        cap = settings.watchdog_hard_cap_sec if settings.watchdog_enabled else None
        key = f"{chat}:{next(self._ids)}"
        watched = self._live[key] = Watched(task, chat, iteration, self._clock(), cap)
        task.add_done_callback(lambda _: self._live.pop(key))
        if cap:
            timer = task.get_loop().call_later(cap, self._cap, watched)
            task.add_done_callback(lambda _: timer.cancel())
        return watched

    def reap(self, chat: str) -> None:
        """Cancel what a chat that was stopped, reset or removed left behind."""
        for watched in self._live.copy().values():
            if watched.chat == chat and watched.hard_cap:
                watched.cancel("the chat was stopped")

    def cancel_all(self) -> None:
        for watched in self._live.copy().values():
            watched.cancel("Memory Hardening was switched off")

    def snapshot(self) -> dict[str, dict[str, Any]]:
        return {
            key: {
                "started_at": to_epoch(watched.started_at, self._clock),
                "age_sec": self._clock() - watched.started_at,
                "iteration": watched.iteration,
                "hard_cap_sec": watched.hard_cap,
                "cancelled": bool(watched.cancelled_because),
                "completed": watched.task.done(),
            }
            for key, watched in self._live.copy().items()
        }

    def _cap(self, watched: Watched) -> None:
        watched.hit_cap = True
        watched.cancel(f"no answer within the hard cap of {watched.hard_cap:g} s")
        self._events.emit(Counted("telemetry.counters", "stuck_tasks_cancelled"))
