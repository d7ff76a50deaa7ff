"""Patches on how a search ranks, and on what it embeds."""

from collections.abc import Sequence
from typing import Any

from ...native.query import fit_query
from ...native.work import RecallWork, current_work
from ..guards.attempt import note_scores
from ..registry import Function, Patch, Wrapper
from .filters import ledger_filters
from .mend import Mend, has_ledger, memory_class, mended_if

BYTES_PER_TOKEN = 3
"""Chat history is dense with JSON punctuation; prose would be nearer 4.5."""


class ExactFilter(Mend):
    name = "exact_filter"

    def patches(self) -> Sequence[Patch]:
        unfit = mended_if("search_similarity_threshold", "ntotal")
        plain = self.patch(memory_class, unfit, search_similarity_threshold=self._exact(scored=False))
        return plain, self.patch(
            memory_class,
            unfit,
            search_similarity_threshold_with_scores=self._exact(scored=True),
            optional=True,
        )

    def _exact(self, *, scored: bool) -> Wrapper:
        def wrapper(original: Function) -> Function:
            async def search(
                memory: Any, query: str, limit: int, threshold: float, filter: str = "", **newer: Any
            ) -> Any:
                db, vector = memory.db, newer.get("embedding")
                is_faiss = hasattr(db, "index_to_docstore_id") and vector is None
                if not filter or newer.keys() - {"embedding"} or not (has_ledger(db) or is_faiss):
                    return await original(memory, query, limit, threshold, filter, **newer)
                self.count()
                if has_ledger(db):
                    filters = ledger_filters(memory, filter)
                    hits = await db.asearch_exact(query, limit, threshold=threshold, **filters)
                else:
                    hits = await db.asimilarity_search_with_relevance_scores(
                        query,
                        k=limit,
                        score_threshold=threshold,
                        filter=memory._get_comparator(filter),
                        fetch_k=max(1, db.index.ntotal),
                    )
                note_scores(hits)
                return hits if scored else [document for document, _ in hits]

            return search

        return wrapper


class EmbedOnce(Mend):
    name = "embed_once"

    def patches(self) -> Sequence[Patch]:
        def unfit(memory: Any) -> str | None:
            return "the host embeds the query once itself" if hasattr(memory, "embed_query") else None

        return self.search_patches(self._remembering, unfit)

    def _remembering(self, original: Function) -> Function:
        async def search(*args: Any, **kwargs: Any) -> Any:
            if isinstance(work := current_work.get(), RecallWork):
                if work.vectors:
                    self.count()
                work.vectors = work.vectors or {}
            return await original(*args, **kwargs)

        return search


class QueryFit(Mend):
    """The shrink-and-retry half of this patch is in `EmbedderLimits`, where the refusal arrives."""

    name = "query_fit"

    def patches(self) -> Sequence[Patch]:
        newer = self.patch(memory_class, embed_query=self._fitting, optional=True)
        return (*self.search_patches(self._fitting), newer)

    def _fitting(self, original: Function) -> Function:
        async def search(memory: Any, query: str, *args: Any, **kwargs: Any) -> Any:
            if isinstance(work := current_work.get(), RecallWork):
                # The limit may be learned during the first search, and both must ask the same thing.
                if query not in work.fitted:
                    budget = _window_in_bytes(memory.db)
                    work.fitted[query] = fit_query(query, work.question, budget) if budget else query
                    self.count(amount=int(work.fitted[query] != query))
                query = work.fitted[query]
            return await original(memory, query, *args, **kwargs)

        return search


def _window_in_bytes(db: Any) -> int | None:
    """A local model says how much it reads, and cuts the rest silently. A remote one only refuses."""
    embedder = getattr(db, "embedding_function", None)
    embedder = getattr(embedder, "underlying_embeddings", embedder)
    local = getattr(getattr(embedder, "model", None), "model", None)
    if tokens := getattr(local, "max_seq_length", None):
        return int(tokens) * BYTES_PER_TOKEN
    return getattr(getattr(embedder, "limits", None), "longest", None)
