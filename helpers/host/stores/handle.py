"""What `Memory.db` is while the ledger serves a store. It holds no data, so it never goes stale."""

from collections.abc import Awaitable, Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from types import SimpleNamespace
from typing import Any, Protocol, TypeVar, cast

from langchain_community.vectorstores import FAISS
from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings

from ...embedding.store_embedding import Run, StoreEmbedding
from ...store.errors import StoreRetired
from ...store.faiss_files.stock_pickle import as_document
from ...store.protocol import HOSTS_THRESHOLD, WriteRequest, relevance
from ...store.records import Change, Embedded, Hit, Record, checked
from ...store.store import Store
from .documents import Converted, ScoreNotes, as_records
from .write_count import CountedWrite

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Awaitable[Any]])
Scored = list[tuple[Document, float]]

_request: ContextVar[WriteRequest | None] = ContextVar("memory_hardening.request", default=None)


@contextmanager
def with_next_insert(request: WriteRequest) -> Iterator[None]:
    """Carries a write's `remove_if_unchanged` and `check` across the host's own insert, to its commit."""
    token = _request.set(request)
    try:
        yield
    finally:
        _request.reset(token)


class Successor(Protocol):
    """Whoever serves the store once the ledger is off."""

    def loaded(self) -> Any: ...

    async def open(self) -> Any:
        """A `Memory` of the host's."""

    async def call(self, method: str, *args: Any, **kwargs: Any) -> Any: ...


def _outlives_plugin(method: Method) -> Method:
    """A memorize job can hold its store across a switch-off. Its calls then go to the host's own."""

    @wraps(method)
    async def call(self: "Handle", *args: Any, **kwargs: Any) -> Any:
        try:
            return await method(self, *args, **kwargs)
        except StoreRetired:
            return await self.successor.call(method.__name__, *args, **kwargs)

    return cast(Method, call)


class Handle:
    def __init__(self, store: Store, embedding: StoreEmbedding, run: Run, successor: Successor) -> None:
        self.store, self.embedding = store, embedding
        self._run, self.successor = run, successor
        self._notes = ScoreNotes()
        self.found = self._notes.found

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

    @contextmanager
    def hearing_embedder(self) -> Iterator[None]:
        """Around a newer host's own embedding of a query, so that a swap learns of a failed old model."""
        model = self.store.embedding_model
        try:
            yield
        except Exception:
            if model:
                self.store.note_embedder_failed(model)
            raise
        self.store.note_embedder_answered()

    async def given(self, vector: list[float]) -> Embedded:
        """Newer hosts embed the query themselves, with `embedding_function`."""
        await self.ready()
        return Embedded.of(self.embedding.model(), [vector], 1)

    async def nearest(self, query: str, embedded: Embedded, limit: int, **options: Any) -> list[Hit]:
        """The options are those of `Store.search`."""
        hits = await self.off_loop(lambda: self.store.search(embedded, limit, **options))
        if hits:
            self.note_nearest(query, embedded, hits[0].record.id, hits[0].score)
        return hits

    def note_nearest(self, query: str, embedded: Embedded, key: str, cosine: float) -> None:
        """A guarded swap compares two models on real queries. One that found nothing near is no evidence."""
        if relevance(cosine) >= HOSTS_THRESHOLD:
            self.store.note_query(query, embedded.model, key)

    async def commit(
        self, records: Sequence[Record] = (), remove: Collection[str] = (), **options: Any
    ) -> Change:
        """Embed, then add and remove in one transaction. The options are those of `Store.commit_checked`."""
        embedded = None
        with self.store.in_use(), CountedWrite(self.store.env, self.store.name) as write:
            await self.ready()
            entries = [*map(checked, records)]  # Before the embedder is sent what the store would refuse.
            old = {record.id: record.text for record in self.store.get([record.id for record in records])}
            if any(old.get(entry.id) != entry.text for entry in entries):
                embedded = await self.embedding.documents([entry.text for entry in entries])
                write.lacks_vectors = embedded is None
            return await self._run(
                "write", lambda: self.store.commit_checked(entries, remove, embedded, **options)
            )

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
            return db.get_by_ids(ids) if (db := self.successor.loaded()) else []

    def get_all_docs(self) -> Mapping[str, Document]:
        try:
            return Converted(self.store.all(), as_document)
        except StoreRetired:
            return db.get_all_docs() if (db := self.successor.loaded()) else {}

    @_outlives_plugin
    async def aget_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        with self.store.in_use():
            await self.ready()
            return [*map(self._notes.fetched, self.store.get(ids))]

    @_outlives_plugin
    async def aadd_documents(
        self, documents: list[Document], ids: list[str] | None = None, **_: Any
    ) -> list[str]:
        records = as_records(documents, ids)
        request = _request.get() or WriteRequest()
        change = await self.commit(
            records, existing=False, remove_if_unchanged=request.remove_if_unchanged, check=request.check
        )
        return list(change.added)

    @_outlives_plugin
    async def adelete(self, ids: list[str], **_: Any) -> bool:
        """An id that someone else has just deleted is no error."""
        await self.commit(remove=ids)
        return True

    def save_local(self, *args: Any, **kwargs: Any) -> None:
        """Each change was saved when it was made."""

    async def _filtered_afterwards(
        self, query: str, embedded: Embedded, k: int, filter: Any, fetch_k: int
    ) -> Scored:
        hits = await self.nearest(query, embedded, k if filter is None else fetch_k)
        if filter is not None:
            keep = FAISS._create_filter_func(filter)
            hits = await self.off_loop(lambda: [hit for hit in hits if keep(hit.record.metadata)])
        return [(self._notes.found(hit.record), hit.score) for hit in hits[:k]]

    @_outlives_plugin
    async def asimilarity_search_with_score_by_vector(
        self, embedding: list[float], k: int = 4, filter: Any = None, fetch_k: int = 20, **_: Any
    ) -> Scored:
        return await self._filtered_afterwards("", await self.given(embedding), k, filter, fetch_k)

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
