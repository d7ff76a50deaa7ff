"""Embeds what ranking needs beyond the memories' own vectors: the probes, and long memories' passages."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf

from ..core.events import Problem
from ..core.origin import caused_by
from ..core.outcomes import Outcome, PlainError, Unavailable
from ..guards.work import Work, current_work
from ..store import embedding_cache
from ..store.records import Embedded, Model, Vectors, unusable_answer
from ..store.store import Store

PAUSE_SECONDS = 60
LONGEST_RUN_SECONDS = 45
"""The next recall goes on with what is left. A longer run would be reported as a blocked worker."""


class Preparation:
    """A recall starts it, once the embedder has answered, and waits only for its beginning."""

    def __init__(
        self,
        store: Store,
        embed: Callable[[Model, list[str]], list[list[float]]],
        off_loop: Callable[[Callable[[], None]], Awaitable[None]],
    ) -> None:
        self._store, self._embed, self._off_loop = store, embed, off_loop
        self._clock = store.env.clock
        self._running = threading.Lock()  # One run at a time. Taken before the store's locks.
        self._awaited_until = self._paused_until = -inf

    async def wait(self, seconds: float) -> None:
        now = self._clock()
        if now < self._paused_until or self._store.is_prepared:
            return
        if not self._running.locked():
            self._awaited_until = now + seconds
        if now < self._awaited_until:
            with suppress(TimeoutError):  # The run goes on without us.
                async with asyncio.timeout(self._awaited_until - now):
                    await self._off_loop(self._run)

    def _run(self) -> None:
        if work := current_work.get():  # It outlives the recall, and has neither its deadline nor its permit.
            current_work.set(Work(work.scope, work.settings))
        with self._running, self._store.env.events.contained("preparation"), caused_by("knowledge"):
            until = self._clock() + LONGEST_RUN_SECONDS
            try:
                while self._paused_until <= self._clock() < until and self._store.prepare(self._vectors):
                    pass
            except PlainError as error:
                if not (isinstance(error, Unavailable) and error.outcome is Outcome.BREAKER_OPEN):
                    self._pause(error)

    def _pause(self, error: PlainError) -> None:
        self._paused_until, name = self._clock() + PAUSE_SECONDS, self._store.name
        self._store.env.count("preparation_failures")
        message = (
            f"{name}: the embedding model failed on recall's sample sentences or a long memory's parts "
            f"({str(error).rstrip('.')}). Recall goes on, less exactly, and tries again in a minute."
        )
        self._store.env.events.emit(
            Problem("recall_preparation", name, "Recall is less exact", message, passing=True)
        )

    def _vectors(self, model: Model, dimension: int, texts: list[str]) -> Vectors:
        """Through the host's cache, so that neither a restart nor another store asks the model again."""
        directory = self._store.env.policy().embedding_cache_dir
        found = {text: embedding_cache.get(directory, model, text, dimension) for text in texts}
        if missing := [text for text, vector in found.items() if vector is None]:
            fresh = Embedded.of(model, self._embed(model, missing), len(missing))
            if fresh.dimension != dimension:
                raise unusable_answer("its vectors have changed their length")
            found.update(zip(missing, fresh.vectors.tolist(), strict=True))
            try:
                for text in missing:
                    embedding_cache.put(directory, model, text, found[text] or [])
            except OSError:
                self._store.env.count("embedding_cache_failures")
        return Embedded.of(model, [found[text] or [] for text in texts], len(texts)).vectors
