"""Asks an embedder that failed whether it answers again: at a button's press, and now and then by itself.

Without that, a store that no chat uses would stay degraded for ever.
"""

import asyncio
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from ...core.events import Problem, Recovered
from ...core.origin import caused_by
from ...core.outcomes import Outcome, PlainError, Unavailable
from ...core.settings import Settings
from ...guards.chain import GuardChain, MissedRecall
from ...guards.thread_loop import thread_loop
from ...guards.work import Work, current_work
from ...host import a0
from ...host.config import scope_of
from ...host.recall.trial import visitor_of
from ...host.scopes import Scopes
from ...host.stores import StoresArea, places
from ...host.stores.loader import is_load_fault
from ...report.last_outcomes import REFUSING, LastOutcomes
from ...runtime import Runtime
from ...store.listing import PROJECT_PREFIX
from ...store.records import Embedded, Model

REST_SECONDS = 30
CATCH_UP_SECONDS = 2
HELD = "The breaker is held open, and stays so. Reset it first."
ANSWERS = "The embedder answers again."
GONE = "The store no longer exists, so its fault is forgotten."
UNPROVEN = "The breaker is closed. The next call will show whether the fault is gone."


class Retries:
    def __init__(self, runtime: Runtime, scopes: Scopes, stores: StoresArea, outcomes: LastOutcomes) -> None:
        self._runtime, self._scopes, self._stores, self._outcomes = runtime, scopes, stores, outcomes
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
            answered = await asyncio.gather(*(self._ask(scope, may_load=True) for scope in scopes))
        except Unavailable as error:
            raise PlainError(f"The embedder still does not answer: {error}") from None
        await self.catch_up()
        return " ".join(sorted(set(answered))) or UNPROVEN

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
            for name in self._refusing if chain is self._runtime.memory else ():
                if scope in (None, name):
                    self._forget(name)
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
            loop.run_until_complete(self._ask(scope, may_load=False))

    async def _ask(self, scope: str, *, may_load: bool) -> str:
        """What came of it, in words. Raises `Unavailable`."""
        off_loop = partial(self._runtime.bulkhead.run, "dashboard", scope)
        if await off_loop(partial(self._is_gone, scope)):
            self._forget(scope)
            return GONE
        if (embedder := await off_loop(partial(self._embedder, scope, may_load))) is None:
            return UNPROVEN
        settings = await off_loop(partial(self._settings, scope))
        current_work.set(Work(scope, settings))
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
                title = "The embedder refuses every text"
                self._runtime.events.emit(Problem(REFUSING, scope, title, message))
            elif error.outcome is Outcome.TIMEOUT:
                missed = MissedRecall(settings.recall_deadline_sec, settings)
                self._runtime.memory.missed_recalls[scope] = missed
            raise
        self._forget(scope)
        return ANSWERS

    def _forget(self, scope: str) -> None:
        self._runtime.memory.forget(scope)
        self._runtime.events.emit(Recovered(REFUSING, scope))

    def _is_gone(self, scope: str) -> bool:
        """Blocks. Outside a project, a store that failed to load may never have got its folder."""
        fault = self._runtime.memory.faults.get(scope)
        may_be_new = is_load_fault(fault) and not scope.startswith(PROJECT_PREFIX)
        return not (may_be_new or scope in places.listing(unused=True) or places.path_of(scope).exists())

    def _embedder(self, scope: str, may_load: bool) -> Any:
        """Blocks. None for a store that is not loaded, and may not or cannot be."""
        memory = a0.memory_class()
        if (db := memory.index.get(scope)) is None and may_load:
            with suppress(PlainError):
                store = self._stores.find(scope)
                db = self._stores.visit(store, memory._get_embedding_config(visitor_of(scope)))
        return getattr(db, "embedding_function", None)

    def _settings(self, scope: str) -> Settings:
        """Blocks. Those of the chat that missed its deadline, or of the store's project, as they are now."""
        missed = self._runtime.memory.missed_recalls.get(scope)
        asker = missed.settings.scope if missed else scope_of(visitor_of(scope))
        return self._scopes.read(*asker) or self._runtime.settings()
