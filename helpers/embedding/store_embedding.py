"""Embedding for one store's queries and writes."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, Protocol, TypeVar

from ..core.origin import origin
from ..core.outcomes import Outcome, Unavailable
from ..store import embedding_cache
from ..store.records import Embedded, Model, unusable_answer
from ..store.store import Store
from .guarded import BATCH
from .models import StoreModels
from .preparation import Preparation

T = TypeVar("T")


class Run(Protocol):
    def __call__(self, lane: str, work: Callable[[], T]) -> Awaitable[T]: ...


class StoreEmbedding:
    """The store must be loaded: these methods read its state on the caller's loop."""

    def __init__(self, store: Store, models: StoreModels, run: Run, patience: Callable[[], float]) -> None:
        self._store, self.models, self._run, self._patience = store, models, run, patience
        self.preparation = Preparation(store, models.embed, partial(run, "preparation"))

    def model(self) -> Model:
        model = self._store.serving_model()
        if model is None:
            raise Unavailable(
                Outcome.LOADING, f"Memory store '{self._store.name}' has no embedding model yet."
            )
        return model

    async def query(self, text: str) -> Embedded:
        model = self.model()
        self._store.require_vectors(model)
        try:
            vector = await self.models.embedder(model).aembed_query(text)
        except Exception:
            self._store.note_embedder_failed(model)
            raise
        self._store.note_embedder_answered()
        return Embedded.of(model, [vector], 1)

    async def documents(self, texts: list[str]) -> Embedded | None:
        """None when the embedder fails or dawdles. The memories are then saved first and embedded later."""
        caller = origin.get()
        embed = self._through_cache if caller and caller.cause == "knowledge" else self._embed
        try:
            model = self.model()
            embedded = Embedded.of(model, await embed(model, texts), len(texts))
            if self._store.dimension_of(model) not in (0, embedded.dimension):
                raise unusable_answer("another length")  # The backfill asks if it is the text or the model.
        except Exception:
            self._store.env.count("writes_without_vectors")
            return None
        self._store.note_embedder_answered()
        return embedded

    async def _embed(self, model: Model, texts: list[str]) -> list[list[float]]:
        vectors = []
        for start in range(0, len(texts), BATCH):
            async with asyncio.timeout(self._patience()):
                vectors += await self.models.embedder(model).aembed_documents(texts[start : start + BATCH])
        return vectors

    async def _through_cache(self, model: Model, texts: list[str]) -> list[Any]:
        """Every project's store imports the same knowledge files, so only those are worth caching."""
        directory, known = self._store.env.policy().embedding_cache_dir, self._store.dimension_of(model)
        head = [] if known else await self._embed(model, texts[:1])
        rest, dimension = texts[len(head) :], known or len(head[0])
        cached = await self._run(
            "read", lambda: [embedding_cache.get(directory, model, t, dimension) for t in rest]
        )
        missing = list(
            dict.fromkeys(text for text, vector in zip(rest, cached, strict=True) if vector is None)
        )
        fresh = dict(zip(missing, await self._embed(model, missing), strict=True))

        def remember() -> None:
            try:
                for text, vector in (*zip(texts, head, strict=False), *fresh.items()):
                    embedding_cache.put(directory, model, text, [float(value) for value in vector])
            except OSError:
                self._store.env.count("embedding_cache_failures")

        await self._run("read", remember)
        return head + [vector or fresh[text] for text, vector in zip(rest, cached, strict=True)]
