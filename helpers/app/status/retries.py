"""Asks an embedder that failed whether it answers again: at a button's press, and now and then by itself.

Without that, a store that no chat uses would stay degraded for ever.
"""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count

from ...core.events import Problem, Recovered
from ...core.origin import caused_by
from ...core.outcomes import Outcome, PlainError, Unavailable
from ...guards.chain import GuardChain
from ...guards.thread_loop import thread_loop
from ...guards.work import Work, current_work
from ...host import a0
from ...host.stores import StoresArea
from ...report.last_outcomes import REFUSING, LastOutcomes
from ...runtime import Runtime
from ...store.records import Embedded, Model

REST_SECONDS = 30
CATCH_UP_SECONDS = 2
HELD = "The breaker is held open, and stays so. Reset it first."
UNPROVEN = "The breaker is closed. The next call will show whether the fault is gone."


class Retries:
    def __init__(self, runtime: Runtime, stores: StoresArea, outcomes: LastOutcomes) -> None:
        self._runtime, self._stores, self._outcomes = runtime, stores, outcomes
        self._due_at: dict[str, float] = {}
        self._asking: Future[None] | None = None
        self._questions = count(1)

    def tick(self) -> None:
        chain, now, settings = self._runtime.memory, self._runtime.clock(), self._runtime.settings()
        # After a refusal it is asked at once, to tell one odd query from a model that refuses every text.
        suspects = dict.fromkeys(chain.faults, now + REST_SECONDS) | dict.fromkeys(self._refusing, now)
        self._due_at = {scope: self._due_at.get(scope, first) for scope, first in suspects.items()}
        if chain.drill or (self._asking and not self._asking.done()):
            return
        for scope, due_at in self._due_at.items():
            if now >= due_at and not chain.refusal(scope, settings):
                self._due_at[scope] = now + REST_SECONDS
                self._asking = self._runtime.bulkhead.submit("retry", scope, partial(self._ask_alone, scope))
                return

    async def retry(self, chain: GuardChain, scope: str | None) -> str:
        """Closes the breakers. Only an answer ends the fault."""
        if chain.holds.refusal(scope or ""):
            raise PlainError(HELD)
        chain.let_through(scope)
        if chain is not self._runtime.memory:
            return UNPROVEN
        scopes = {scope} if scope else {*chain.faults, *self._refusing} - chain.holds.scopes
        try:
            answered = await asyncio.gather(*map(self._ask, scopes))
        except Unavailable as error:
            raise PlainError(f"The embedder still does not answer: {error}") from None
        await self.catch_up()
        return "The embedder answers again." if answered and all(answered) else UNPROVEN

    async def reset(self, chain: GuardChain, scope: str | None) -> str:
        """As `retry`, but a fault that cannot be tried ends at the user's word."""
        if chain.holds.refusal(scope or ""):
            return "The breaker of the whole backend is held open, and stays so until you reset that."
        failure = ""
        try:
            await self.retry(chain, scope)
        except PlainError as error:
            failure = str(error)
        if not failure:
            chain.forget(scope)
        return f"The breaker is closed. {failure}".rstrip()

    async def catch_up(self) -> None:
        """Have the memories embedded that waited meanwhile, and give that a moment."""
        stores = self._stores.stores.loaded()
        for store in stores:
            store.note_embedder_answered()
        with suppress(TimeoutError):
            async with asyncio.timeout(CATCH_UP_SECONDS):
                while any(s.needs_backfill and s.waiting > len(s.status.refused_ids) for s in stores):
                    await asyncio.sleep(0.05)

    @property
    def _refusing(self) -> list[str]:
        return [problem.scope for problem in self._outcomes.problems if problem.kind == REFUSING]

    def _ask_alone(self, scope: str) -> None:
        with self._runtime.events.contained("retry"), suppress(Unavailable), thread_loop() as loop:
            loop.run_until_complete(self._ask(scope))

    async def _ask(self, scope: str) -> bool:
        """False if the store is not loaded, and so has no embedder to ask. Raises `Unavailable`."""
        events = self._runtime.events
        embedder = getattr(a0.memory_class().index.get(scope), "embedding_function", None)
        if embedder is None:
            return False
        current_work.set(Work(scope, self._runtime.settings()))
        try:
            with caused_by("tool"):  # For a turn's deadline. The text is new, as refusals are remembered.
                vector = await embedder.aembed_query(f"Is the embedder answering? {next(self._questions)}")
            Embedded.of(Model("", ""), [vector], 1)
        except Unavailable as error:
            if error.outcome is Outcome.REJECTED:
                message = (
                    f"{scope}: the embedding model refuses every text ({str(error).rstrip('.')}), so recall "
                    "goes by keywords. Check the model's name, and that its server has it loaded."
                )
                events.emit(Problem(REFUSING, scope, "The embedder refuses every text", message))
            raise
        self._runtime.memory.forget(scope)
        events.emit(Recovered(REFUSING, scope))
        return True
