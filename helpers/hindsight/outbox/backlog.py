"""Lines on their way into the outbox. Those that the disk refuses wait in RAM, in their order."""

import sqlite3
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from typing import Generic, TypeVar

from ...core.events import EventStream, Recovered
from ..database import UNWRITABLE
from .queue import OutboxFull

State = TypeVar("State")
MOST_LINES = 2000


class Backlog(Generic[State]):
    def __init__(
        self, submit: Callable[[Callable[[State], Awaitable[None]]], Future[None]], events: EventStream
    ) -> None:
        self._submit = submit
        self._events = events
        self._writes: deque[Callable[[State], None]] = deque()

    def __len__(self) -> int:
        return len(self._writes)

    def add(self, write: Callable[[State], None]) -> Future[None]:
        """A write whose future ends with the disk's error is kept, and runs before any later one."""
        if len(self._writes) >= MOST_LINES:
            self.retry()
            refused: Future[None] = Future()
            refused.set_exception(OutboxFull(f"{MOST_LINES:,} earlier lines already wait for the disk"))
            return refused
        self._writes.append(write)
        return self._submit(partial(self._write_through, write))

    def retry(self) -> Future[None] | None:
        """None if nothing waits. Its failure is no news: each line has reported its own."""
        waiting = self._writes.copy()
        return self._submit(partial(self._write_through, waiting[-1])) if waiting else None

    async def _write_through(self, last: Callable[[State], None], state: State) -> None:
        while last in self._writes.copy():
            write = self._writes[0]  # It stays listed meanwhile, so that `add` counts it.
            try:
                write(state)
            except sqlite3.DatabaseError:
                raise
            except Exception as error:
                self._writes.popleft()
                if write is last:
                    raise
                if not isinstance(error, OutboxFull):  # That has a notice of its own.
                    self._events.report("hindsight retain", error)
            else:
                self._writes.popleft()
                self._events.emit(Recovered(UNWRITABLE, ""))
