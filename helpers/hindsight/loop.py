"""The event loop that owns Hindsight's connections and its database."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextvars import Context
from threading import Thread
from typing import Generic, TypeVar

from ..core.outcomes import PlainError

State = TypeVar("State")
T = TypeVar("T")
LONGEST_CLOSE = 5.0


async def wait_for(future: Future[T], seconds: float) -> None:
    """From any loop, until `future` is done or time is up. It goes on either way, and keeps its outcome."""
    mirror = asyncio.wrap_future(future)
    mirror.add_done_callback(lambda _: mirror.cancelled() or mirror.exception())
    await asyncio.wait([mirror], timeout=max(0.0, seconds))


async def result_of(future: Future[T]) -> T:
    """From any loop. Cancelling the caller cancels the work, but work that is cancelled ends no caller."""
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
        raise PlainError("Memory Hardening was switched off meanwhile") from None


class OwnLoop(Generic[State]):
    """The host's loops come and go, and a connection must not outlive the loop that opened it.

    `build` runs on the loop before the first piece of work, and again before the next if it raised.
    """

    def __init__(self, build: Callable[[], State], release: Callable[[State], Awaitable[None]]) -> None:
        self.state: State | None = None
        self._build = build
        self._release = release
        self._loop = asyncio.new_event_loop()
        self._thread = Thread(target=self._serve, name="memory_hardening hindsight", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[State], Awaitable[T]]) -> Future[T]:
        async def with_state() -> T:
            self.state = self.state or self._build()
            return await work(self.state)

        # An empty context, so that long-lived tasks do not hold on to the chat that happened to start them.
        return Context().run(asyncio.run_coroutine_threadsafe, with_state(), self._loop)

    def close(self) -> None:
        """Work that was already submitted gets to run up to its first `await`."""

        async def stop() -> None:
            self._loop.stop()

        asyncio.run_coroutine_threadsafe(stop(), self._loop)
        self._thread.join(LONGEST_CLOSE)

    def _serve(self) -> None:
        self._loop.run_forever()
        self._loop.run_until_complete(self._finish())
        self._loop.close()

    async def _finish(self) -> None:
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)
        if self.state:
            await self._release(self.state)
