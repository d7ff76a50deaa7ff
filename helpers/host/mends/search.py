"""Patches on how a search ranks, and on what it embeds."""

from collections.abc import Sequence
from itertools import chain, zip_longest
from typing import Any

from ...core.redaction import redact
from ...native.query import fit_query, short_queries, spoken_text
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
                    hits = await db.asearch_exact(query, limit, threshold=threshold, vector=vector, **filters)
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
                self.count(amount=int(work.vectors is None))
                work.vectors = work.vectors or {}
            return await original(*args, **kwargs)

        return search


class QueryFit(Mend):
    """The shrink-and-retry half of this patch is in `EmbedderLimits`, where the refusal arrives."""

    name = "query_fit"

    def patches(self) -> Sequence[Patch]:
        return (
            self.patch(memory_class, search_similarity_threshold=self._searching),
            self.patch(memory_class, optional=True, embed_query=self._embedding),
        )

    def _searching(self, original: Function) -> Function:
        async def search(memory: Any, query: str, limit: int, *args: Any, **kwargs: Any) -> Any:
            queries = [query] if kwargs.get("embedding") is not None else self._fitted(memory.db, query)
            return in_turns([await original(memory, each, limit, *args, **kwargs) for each in queries], limit)

        return search

    def _embedding(self, original: Function) -> Function:
        """Newer hosts embed one query themselves, so it is the one with both the question and the history."""
        return lambda memory, query, *args, **kwargs: original(
            memory, self._fitted(memory.db, query)[-1], *args, **kwargs
        )

    def _fitted(self, db: Any, query: str) -> list[str]:
        if not isinstance(work := current_work.get(), RecallWork):
            return [query]
        # A limit may be learned during the first search, and the second must ask the same thing.
        if query not in work.fitted:
            work.fitted[query] = _queries(db, query, work)
            self.count(amount=int(work.fitted[query] != [query]))
        return work.fitted[query]


def in_turns(results: list[list[Any]], limit: int) -> list[Any]:
    """Merge rankings whose scores cannot be compared: the first of each, then the second of each."""
    if len(results) == 1:
        return results[0]
    merged: dict[str, Any] = {}
    for document in filter(None, chain.from_iterable(zip_longest(*results))):
        merged.setdefault(document.metadata["id"], document)
    return list(merged.values())[:limit]


def _queries(db: Any, query: str, work: RecallWork) -> list[str]:
    """A local model says how much it reads, and cuts the rest silently. A remote one only refuses."""
    embedder = getattr(db, "embedding_function", None)
    embedder = getattr(embedder, "underlying_embeddings", embedder)
    tokens = getattr(getattr(getattr(embedder, "model", None), "model", None), "max_seq_length", None)
    budget = (
        int(tokens) * BYTES_PER_TOKEN
        if tokens
        else getattr(getattr(embedder, "limits", None), "longest", None)
    )
    typed = spoken_text(getattr(work.message, "content", ""))
    if tokens and budget and typed.strip() and query.startswith(work.question):
        return [redact(each).text for each in short_queries(typed, _newest_besides(work), budget)]
    return [fit_query(query, work.question, budget) if budget else query]


def _newest_besides(work: RecallWork) -> str:
    """The newest message other than the question. A new chat has only the host's greeting, which is noise."""
    others = [message["content"] for message in work.history if message["content"] != work.message.content]
    return spoken_text(others[-1]) if len(others) > 1 else ""
