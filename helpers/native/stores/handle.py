"""What `Memory.db` is while the ledger serves a store. It holds no data, so it never goes stale."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import wraps
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar, cast

from langchain_community.vectorstores import FAISS
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from ...store.errors import StoreRetired
from ...store.index import Areas, Predicate
from ...store.records import Change, Embedded, Hit, checked
from ...store.store import Store
from .documents import Documents, ScoreNotes, as_records
from .embedding import Run, StoreEmbedding
from .write_count import CountedWrite

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Awaitable[Any]])
Scored = list[tuple[Document, float]]


class Successor(Protocol):
    """Whoever serves the store once the plugin is off."""

    def loaded(self) -> Any: ...

    async def update(self, documents: Sequence[Document]) -> Any: ...

    async def call(self, method: str, *args: Any, **kwargs: Any) -> Any: ...


def _outlives_plugin(method: Method) -> Method:
    """A memorize job can hold its store across a switch-off. Its calls then go to the host's own."""

    @wraps(method)
    async def call(self: "Handle", *args: Any, **kwargs: Any) -> Any:
        try:
            return await method(self, *args, **kwargs)
        except StoreRetired:
            return await self._successor.call(method.__name__, *args, **kwargs)

    return cast(Method, call)


def relevance(cosine: float) -> float:
    """The host's scale, on which its thresholds are set."""
    return min(1.0, max(0.0, (1 + cosine) / 2))


class Handle:
    def __init__(self, store: Store, embedding: StoreEmbedding, run: Run, successor: Successor) -> None:
        self.store, self.embedding = store, embedding
        self._run, self._successor = run, successor
        self._notes = ScoreNotes()

    @property
    def waiting(self) -> int:
        """How many memories have no vector yet, as far as is known without loading the store."""
        return self.store.waiting

    async def ready(self) -> None:
        """Load the store off this loop, if it was evicted."""
        if not self.store.is_loaded:
            await self.off_loop(self.store.load)

    async def off_loop(self, work: Callable[[], T]) -> T:
        """Call a blocking method of `store` off this loop."""
        return await self._run("read", work)

    async def embed_query(self, text: str) -> Embedded:
        """Raises Unavailable when the embedder, or during a re-index the store's vectors, cannot answer."""
        with self.store.in_use():
            await self.ready()
            return await self.embedding.query(text)

    async def _given(self, vector: list[float]) -> Embedded:
        """Newer hosts embed the query themselves, with `embedding_function`."""
        await self.ready()
        return Embedded.of(self.embedding.model(), [vector], 1)

    async def asearch_exact(
        self,
        query: str,
        limit: int,
        *,
        threshold: float = 0.0,
        areas: Areas = None,
        where: Predicate | None = None,
        vector: list[float] | None = None,
    ) -> Scored:
        """Filters before ranking. `threshold` and the scores are on the host's 0 to 1 scale."""
        floor = 2 * threshold - 1 - 1e-6 if threshold > 0 else float("-inf")
        embedded = await (self.embed_query(query) if vector is None else self._given(vector))
        hits = await self._nearest(query, embedded, limit, areas, where, floor)
        scored = ((hit.record, relevance(hit.score)) for hit in hits)
        return [(self._notes.found(record), score) for record, score in scored if score >= threshold]

    async def _nearest(
        self,
        query: str,
        embedded: Embedded,
        limit: int,
        areas: Areas = None,
        where: Predicate | None = None,
        floor: float = float("-inf"),
    ) -> list[Hit]:
        hits = await self.off_loop(
            lambda: self.store.search(embedded, limit, areas=areas, where=where, floor=floor)
        )
        if hits:
            self.store.note_query(query, embedded.model, hits[0].record.id)
        return hits

    async def asearch_words(self, query: str, limit: int, **options: Any) -> Scored:
        """The options are those of `Store.search_words`."""
        hits = await self.off_loop(lambda: self.store.search_words(query, limit, **options))
        return [(self._notes.found(hit.record), hit.score) for hit in hits]

    async def areplace(
        self,
        documents: Sequence[Document] = (),
        ids: Sequence[str] | None = None,
        remove: Collection[str] = (),
        *,
        existing: bool | None = None,
    ) -> Change:
        """Embed, then add and remove in one transaction. Ids come from `ids`, or else from the metadata."""
        records, embedded = as_records(documents, ids), None
        with self.store.in_use(), CountedWrite(self.store.env) as write:
            await self.ready()
            entries = [*map(checked, records)]  # Before the embedder is sent what the store would refuse.
            old = {record.id: record.text for record in self.store.get([record.id for record in records])}
            if any(old.get(record.id) != record.text for record in records):
                embedded = await self.embedding.documents([record.text for record in records])
                write.lacks_vectors = embedded is None
            return await self._run(
                "write", lambda: self.store.commit_checked(entries, remove, embedded, existing=existing)
            )

    async def aupdate(self, documents: Sequence[Document]) -> list[str]:
        try:
            return list((await self.areplace(documents, existing=True)).added)
        except StoreRetired:
            return list(await self._successor.update(documents))

    # The rest is the part of langchain's FAISS store that the host uses, with the same meaning.

    @property
    def embedding_function(self) -> Embeddings | None:
        model = self.store.embedding_model
        return self.embedding.models.embedder(model) if model else None

    embeddings = embedding_function

    @property
    def index(self) -> SimpleNamespace:
        return SimpleNamespace(ntotal=len(self.store), d=self.store.dimension)

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        try:
            return [*map(self._notes.fetched, self.store.get([ids] if isinstance(ids, str) else ids))]
        except StoreRetired:
            return db.get_by_ids(ids) if (db := self._successor.loaded()) else []

    def get_all_docs(self) -> Mapping[str, Document]:
        try:
            return Documents(self.store.all())
        except StoreRetired:
            return db.get_all_docs() if (db := self._successor.loaded()) else {}

    @_outlives_plugin
    async def aget_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        await self.ready()
        return self.get_by_ids(ids)

    @_outlives_plugin
    async def aadd_documents(
        self, documents: list[Document], ids: list[str] | None = None, **_: Any
    ) -> list[str]:
        return list((await self.areplace(documents, ids=ids, existing=False)).added)

    @_outlives_plugin
    async def adelete(self, ids: list[str], **_: Any) -> bool:
        """An id that someone else has just deleted is no error."""
        await self.areplace(remove=ids)
        return True

    def save_local(self, *args: Any, **kwargs: Any) -> None:
        """Each change was saved when it was made."""

    async def _filtered_afterwards(
        self, query: str, embedded: Embedded, k: int, filter: Any, fetch_k: int
    ) -> Scored:
        hits = await self._nearest(query, embedded, k if filter is None else fetch_k)
        if filter is not None:
            keep = FAISS._create_filter_func(filter)
            hits = await self.off_loop(lambda: [hit for hit in hits if keep(hit.record.metadata)])
        return [(self._notes.found(hit.record), hit.score) for hit in hits[:k]]

    @_outlives_plugin
    async def asimilarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, filter: Any = None, fetch_k: int = 20, **_: Any
    ) -> Scored:
        return await self._filtered_afterwards("", await self._given(embedding), k, filter, fetch_k)

    @_outlives_plugin
    async def asimilarity_search_with_relevance_scores(
        self,
        query: str,
        k: int = 4,
        filter: Any = None,
        fetch_k: int = 20,
        score_threshold: float | None = None,
        **_: Any,
    ) -> Scored:
        found = await self._filtered_afterwards(query, await self.embed_query(query), k, filter, fetch_k)
        scored = [(document, relevance(cosine)) for document, cosine in found]
        return [pair for pair in scored if score_threshold is None or pair[1] >= score_threshold]

    async def asearch(self, query: str, search_type: str, **options: Any) -> list[Document]:
        if search_type not in ("similarity", "similarity_score_threshold"):
            raise ValueError(f"The ledger store has no search of type {search_type!r}.")
        return [
            document for document, _ in await self.asimilarity_search_with_relevance_scores(query, **options)
        ]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        return relevance
