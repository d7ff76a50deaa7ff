"""Bounded daemon threads for blocking work, in lanes that cannot starve one another."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass, field
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Lock, Thread, current_thread
from typing import Any, TypeVar

from ..core.clock import Clock
from ..core.events import Counted, EventStream

T = TypeVar("T")
MOST_WAITING = 256
IDLE_SECONDS = 0.5
"""A recall or a write hands work over several times in a row, and a new thread costs more than that work."""


class Saturated(TimeoutError):
    """Every thread that the caller may use is held by calls that did not return in time."""


@dataclass(eq=False, slots=True)
class _Call:
    lane: str
    scope: str
    work: Callable[[], Any]
    on_end: Callable[["_Call"], None]
    context: Context = field(default_factory=copy_context)
    thread: Thread | None = None
    started_at: float = 0.0
    abandoned: bool = False
    result: Any = None
    error: BaseException | None = None

    def outcome(self) -> Any:
        if self.error is not None:
            raise self.error
        return self.result


@dataclass
class _Lane:
    running: list[_Call] = field(default_factory=list)
    waiting: list[_Call] = field(default_factory=list)


class Bulkhead:
    """A thread can be abandoned but not cancelled, so it holds its slot until its call ends.

    A lane has at most `size` threads and one scope at most half of them. Threads end soon after their work,
    so an idle bulkhead owns none.
    """

    def __init__(self, clock: Clock, events: EventStream, size: Callable[[], int]) -> None:
        self._clock = clock
        self._events = events
        self._size = size
        self._lock = Lock()
        self._lanes: dict[str, _Lane] = {}
        self._idle: dict[Thread, SimpleQueue[_Call]] = {}

    async def run(self, lane: str, scope: str, work: Callable[[], T]) -> T:
        """Run `work` in the caller's context. If cancelled, drop it, or abandon it once it has begun."""
        # Chaining a thread's future to the loop's would cost more than most of this work.
        ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        call = self._enqueue(_Call(lane, scope, work, partial(_wake, ended)))
        try:
            await ended
        except asyncio.CancelledError:
            self._give_up(call)
            raise
        result: T = call.outcome()
        return result

    def call(self, lane: str, scope: str, work: Callable[[], T], timeout: float) -> T:
        """`run` for a caller that is itself on one of our threads."""
        ended = Event()
        call = self._enqueue(_Call(lane, scope, work, lambda _: ended.set()))
        if not ended.wait(timeout):
            self._give_up(call)
            raise TimeoutError(f"no answer within {timeout:g} s")
        result: T = call.outcome()
        return result

    def submit(self, lane: str, scope: str, work: Callable[[], T]) -> Future[T]:
        """Start `work` that several callers, or none, may wait for. None of them can cancel it."""
        future: Future[T] = Future()
        future.set_running_or_notify_cancel()
        self._enqueue(_Call(lane, scope, work, partial(_settle, future)))
        return future

    def workers_older_than(self, age: float) -> list[dict[str, Any]]:
        now = self._clock()
        with self._lock:
            return [
                {"name": call.thread.name, "ident": call.thread.ident, "alive_sec": now - call.started_at}
                for lane in self._lanes.values()
                for call in lane.running
                if call.thread and now - call.started_at >= age
            ]

    def snapshot(self) -> dict[str, dict[str, int]]:
        with self._lock:
            return {
                name: {
                    "running": len(lane.running),
                    "abandoned": sum(call.abandoned for call in lane.running),
                    "waiting": len(lane.waiting),
                }
                for name, lane in self._lanes.items()
            }

    def _enqueue(self, call: _Call) -> _Call:
        with self._lock:
            lane = self._lanes.get(call.lane) or self._lanes.setdefault(call.lane, _Lane())
            if self._has_room(lane.running, call.scope):
                thread, inbox = self._idle.popitem() if self._idle else self._new_thread()
                self._admit(lane, call, thread)
                inbox.put(call)
                return call
            stuck = [running for running in lane.running if running.abandoned]
            if self._has_room(stuck, call.scope) and len(lane.waiting) < MOST_WAITING:
                lane.waiting.append(call)
                return call
        self._events.emit(Counted("bulkhead", "refused"))
        raise Saturated("earlier calls have not returned and still hold every thread")

    def _give_up(self, call: _Call) -> None:
        with self._lock:
            lane = self._lanes.get(call.lane, _Lane())
            if call in lane.waiting:
                lane.waiting.remove(call)
            call.abandoned = call in lane.running
        if call.abandoned:
            self._events.emit(Counted("bulkhead", "abandoned"))

    def _has_room(self, running: list[_Call], scope: str) -> bool:
        if not running:
            return True
        size = self._size()
        return len(running) < size and sum(call.scope == scope for call in running) < max(1, size // 2)

    def _admit(self, lane: _Lane, call: _Call, thread: Thread) -> None:
        call.thread, call.started_at = thread, self._clock()
        thread.name = f"memory_hardening {call.lane}"
        lane.running.append(call)

    def _new_thread(self) -> tuple[Thread, SimpleQueue[_Call]]:
        inbox: SimpleQueue[_Call] = SimpleQueue()
        thread = Thread(target=self._serve, args=(inbox,), daemon=True)
        thread.start()
        return thread, inbox

    def _serve(self, inbox: SimpleQueue[_Call]) -> None:
        while True:
            try:
                self._work(inbox.get(timeout=IDLE_SECONDS), inbox)
            except Empty:
                with self._lock:
                    # If it is no longer listed, a call is on its way.
                    if self._idle.pop(current_thread(), None):
                        return

    def _work(self, call: _Call | None, inbox: SimpleQueue[_Call]) -> None:
        while done := call:
            try:
                done.result = done.context.run(done.work)
            except BaseException as error:
                done.error = error
            with self._lock:
                lane = self._lanes[done.lane]
                lane.running.remove(done)
                if not (call := self._next(lane)):
                    self._idle[current_thread()] = inbox
                if not lane.running:
                    del self._lanes[done.lane]
            done.on_end(done)  # Last, so that the caller wakes to a free interpreter and a free thread.

    def _next(self, lane: _Lane) -> _Call | None:
        for call in lane.waiting:
            if self._has_room(lane.running, call.scope):
                lane.waiting.remove(call)
                self._admit(lane, call, current_thread())
                return call
        return None


def _wake(ended: asyncio.Future[None], _: _Call) -> None:
    def wake() -> None:
        if not ended.cancelled():
            ended.set_result(None)

    with suppress(RuntimeError):  # The caller has left, and its loop is closed.
        ended.get_loop().call_soon_threadsafe(wake)


def _settle(future: Future[Any], call: _Call) -> None:
    if call.error is None:
        future.set_result(call.result)
    else:
        future.set_exception(call.error)
