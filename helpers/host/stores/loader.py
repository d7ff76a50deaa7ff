"""Loads each store once, off the host's event loops, however many callers want it."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial

from ...core.origin import caused_by
from ...core.outcomes import Fault, FaultKind, Outcome, PlainError, Unavailable
from ...core.settings import Settings
from ...guards.bulkhead import Bulkhead, Saturated
from ...guards.chain import GuardChain
from ...guards.faults import classify
from ...guards.thread_loop import thread_loop
from ...guards.work import current_work

LOAD_HINT = "Check the store's files and the embedding model in the model settings."


def is_load_fault(fault: Fault | None) -> bool:
    return fault is not None and fault.hint == LOAD_HINT


class StoreLoader:
    def __init__(self, chain: GuardChain, bulkhead: Bulkhead) -> None:
        self._chain = chain
        self._bulkhead = bulkhead
        self._loading: dict[str, Future[None]] = {}
        self._failed: set[str] = set()

    def under_way(self, scope: str) -> Future[None] | None:
        return self._loading.get(scope)

    def start(
        self,
        scope: str,
        settings: Settings,
        embedder: str,
        load: Callable[[], Awaitable[object]],
        *,
        insist: bool = False,
    ) -> Future[None]:
        """Begin `load`, unless the store is loading already, or failed to and its breaker is open.

        A caller that can use the store without its embedder may `insist`, and no breaker stops it.
        """
        done: Future[None] = Future()
        done.set_running_or_notify_cancel()  # A waiter that gives up must not cancel it for the others.
        if scope in self._failed and not insist and (refusal := self._chain.refusal(scope, settings)):
            done.set_exception(refusal)
        elif (under_way := self._loading.setdefault(scope, done)) is not done:
            return under_way
        else:
            try:
                self._bulkhead.submit(f"load {embedder}", scope, partial(self._load, scope, settings, load))
            except (Saturated, RuntimeError) as error:
                self._finish(scope, settings, error)
        return done

    async def wait(
        self,
        scope: str,
        settings: Settings,
        load: Future[None],
        deadline: float | None,
        *,
        insist: bool = False,
    ) -> None:
        """Raises `Unavailable`. While the breaker is open a load is probably stuck: only `insist` waits."""
        if not load.done() and not insist and (refusal := self._chain.refusal(scope, settings)):
            raise refusal
        try:
            async with asyncio.timeout(deadline):
                await asyncio.wrap_future(load)
        except TimeoutError:
            raise Unavailable(Outcome.LOADING, "the store is still loading") from None

    def _load(self, scope: str, settings: Settings, load: Callable[[], Awaitable[object]]) -> None:
        # The load outlives the turn or recall that began it, and has neither's deadline or permit.
        current_work.set(None)
        try:
            with caused_by("knowledge"), thread_loop() as loop:
                loop.run_until_complete(load())
        except Exception as error:
            self._finish(scope, settings, error)
        else:
            self._finish(scope, settings, None)

    def _finish(self, scope: str, settings: Settings, error: Exception | None) -> None:
        if error is None:
            self._failed.discard(scope)
            self._loading.pop(scope).set_result(None)
            return
        self._failed.add(scope)
        if not isinstance(error, Unavailable):
            reason = (
                str(error) if isinstance(error, PlainError) else classify(error, "embedding model").reason
            )
            fault = Fault(FaultKind.OTHER, f"the store could not be loaded: {reason}", LOAD_HINT)
            self._chain.record_failure(scope, settings, fault)
            error = Unavailable(Outcome.FAILED, fault.reason, fault)
        self._loading.pop(scope).set_exception(error)
