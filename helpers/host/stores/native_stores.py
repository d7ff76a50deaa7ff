"""A `Memory` of the host as a `NativeStore`. `native_store` is the one place that asks which kind it is."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from langchain_core.documents import Document

from ...core.text import well_formed
from ...store.errors import StoreRetired
from ...store.filters import search_options
from ...store.protocol import Match, QueryLimit, Ranking, RankRequest, SearchRequest, WriteRequest, relevance
from ...store.records import Embedded, Model, Record, Superseded, tagged
from ..registry import Function
from .documents import Converted, as_record
from .handle import Handle, with_next_insert

T = TypeVar("T")
Method = TypeVar("Method", bound=Callable[..., Awaitable[Any]])
BYTES_PER_TOKEN = 3
"""Chat history is dense with JSON punctuation; prose would be nearer 4.5."""
STOCK_FETCHES = 20


def native_store(memory: Any, **own: Function) -> "StockStore":
    """A wrapper passes the function that it stands in for, as `insert`, `update`, `delete` or `search`."""
    return (LedgerStore if isinstance(memory.db, Handle) else StockStore)(memory, own)


def searches_by_vector(db: Any) -> bool:
    """False for the store of a newer host, which only that host's own functions can search."""
    return hasattr(db, "asimilarity_search_with_score_by_vector")


async def by_ids(db: Any, ids: Sequence[str]) -> list[Document]:
    """The store of a newer host has only the plain call."""
    found = await db.aget_by_ids(list(ids)) if hasattr(db, "aget_by_ids") else db.get_by_ids(list(ids))
    return cast(list[Document], found)


class StockStore:
    """Through the host's functions and its FAISS object, which is not safe to read from another thread."""

    has_history = has_keywords = False

    def __init__(self, memory: Any, own: Mapping[str, Function]) -> None:
        self.name: str = memory.memory_subdir
        self._memory, self._db, self._own = memory, memory.db, own
        self._documents: dict[str, Document] = {}

    def document(self, record: Record) -> Document:
        """The host's own object where there is one: its consolidation leaves a score in what it finds."""
        return self._documents.get(record.id) or Document(record.text, id=record.id, metadata=record.metadata)

    def query_limit(self) -> QueryLimit | None:
        embedder = getattr(self._db, "embedding_function", None)
        embedder = getattr(embedder, "underlying_embeddings", embedder)
        if tokens := getattr(
            getattr(getattr(embedder, "model", None), "model", None), "max_seq_length", None
        ):
            return QueryLimit(int(tokens) * BYTES_PER_TOKEN, is_silent=True)
        longest = getattr(getattr(embedder, "limits", None), "longest", None)
        return QueryLimit(longest, is_silent=False) if longest else None

    def timestamp(self) -> str:
        return str(self._memory.get_timestamp())

    def matcher(self, filter: str) -> Function:
        return cast(Function, self._memory._get_comparator(filter))

    async def given(self, vector: list[float]) -> Embedded:
        """A query's vector that the host made itself."""
        return Embedded.of(Model("", ""), [vector], 1)

    async def embed(self, text: str) -> Embedded | None:
        if "search" in self._own or not searches_by_vector(self._db):
            return None
        return await self.given(await self._db.embedding_function.aembed_query(text))

    async def nearest(self, request: SearchRequest) -> list[Match]:
        if "search" not in self._own and searches_by_vector(self._db):
            return await self._by_vector(request)
        search = self._own.get("search") or self._memory.search_similarity_threshold_with_scores
        found = await search(request.text, request.limit, request.threshold, request.filter)
        return [self._match(*hit) if isinstance(hit, tuple) else self._match(hit, None) for hit in found]

    async def rank(self, request: RankRequest) -> Ranking | None:
        return None

    async def by_keywords(self, request: SearchRequest, *, waiting_only: bool = False) -> list[Match]:
        return []

    async def find_text(self, area: str, text: str) -> list[Record]:
        same = (doc for doc in list(self._db.get_all_docs().values()) if doc.page_content == text)
        return [as_record(doc) for doc in same if str(doc.metadata.get("area") or "main") == area]

    async def superseded(self, ids: Sequence[str]) -> Mapping[str, Sequence[Superseded]]:
        return {}

    async def replaced_since(self, moment: float) -> Sequence[str]:
        return ()

    async def get(self, ids: Sequence[str]) -> list[Record]:
        return [*map(as_record, await by_ids(self._db, ids))]

    async def scan(self, read: Callable[[Mapping[str, Record]], T]) -> T:
        return read(Converted(dict(self._db.get_all_docs()), as_record))

    async def write(self, request: WriteRequest) -> list[Record]:
        """The insert comes before the removal, so a failure leaves both."""
        if request.check:
            request.check()
        if request.edit:
            await self._edit(request.edit)
        if request.tag:
            await self._tag(request.tag)
        added = await self._add(request) if request.add else []
        if request.remove_if_unchanged:
            await self._remove_unchanged(request.remove_if_unchanged)
        return added

    async def remove(self, ids: Sequence[str]) -> list[Record]:
        delete = self._own.get("delete") or self._memory.delete_documents_by_ids
        return [self._match(doc, None).record for doc in await delete(list(ids))]

    async def _by_vector(self, request: SearchRequest) -> list[Match]:
        keep = self.matcher(request.filter) if request.filter else None
        vector = request.vector or await self.embed(request.text)
        assert vector
        found = await self._db.asimilarity_search_with_score_by_vector(
            vector.vectors[0].tolist(),
            k=request.limit,
            filter=keep,
            fetch_k=max(1, self._db.index.ntotal) if keep and request.exhaustive else STOCK_FETCHES,
        )
        scored = ((document, relevance(cosine)) for document, cosine in found)
        return [self._match(document, score) for document, score in scored if score >= request.threshold]

    async def _add(self, request: WriteRequest) -> list[Record]:
        """The host's own insert makes the ids and the date, and other plugins may have wrapped it."""
        documents = [Document(record.text, metadata=record.metadata) for record in request.add]
        if request.check and not self.has_history and searches_by_vector(self._db):
            # With the vectors in its cache, stock's insert follows the check at once.
            await self._db.embedding_function.aembed_documents([record.text for record in request.add])
            request.check()
        ids = await self._own["insert"](documents)
        return [Record(key, doc.page_content, doc.metadata) for key, doc in zip(ids, documents, strict=True)]

    async def _edit(self, records: Sequence[Record]) -> None:
        if searches_by_vector(self._db):
            # Stock deletes before it embeds. With the vectors in its cache, no failure can come between.
            await self._db.embedding_function.aembed_documents([record.text for record in records])
        update = self._own.get("update") or self._memory.update_documents
        await update([Document(record.text, metadata=record.metadata) for record in records])

    async def _tag(self, tags: Sequence[Record]) -> None:
        if records := tagged(await self.get([record.id for record in tags]), tags):
            await self._edit(records)

    async def _remove_unchanged(self, texts: Mapping[str, str]) -> None:
        found = map(as_record, self._db.get_by_ids(list(texts)))
        if ids := [
            record.id for record in found if well_formed(record.text) == well_formed(texts[record.id])
        ]:
            await self.remove(ids)

    def _match(self, document: Document, score: Any) -> Match:
        record = as_record(document)
        self._documents[record.id] = document
        return Match(record, None if score is None else float(score))


def _outlives_ledger(method: Method) -> Method:
    """The ledger can be switched off at any `await`. The call then goes to whoever has the store now."""

    @wraps(method)
    async def call(self: "LedgerStore", *args: Any, **kwargs: Any) -> Any:
        try:
            with self._handle.store.in_use():
                return await method(self, *args, **kwargs)
        except StoreRetired:
            successor = native_store(await self._handle.successor.open())
            successor._documents = self._documents
            # The successor may embed with another model.
            again = [replace(arg, vector=None) if isinstance(arg, SearchRequest) else arg for arg in args]
            return await getattr(successor, method.__name__)(*again, **kwargs)

    return cast(Method, call)


class LedgerStore(StockStore):
    """A handle answers like the FAISS object, so only what the ledger does better differs."""

    has_history = has_keywords = True

    @property
    def _handle(self) -> Handle:
        return cast(Handle, self._db)

    def document(self, record: Record) -> Document:
        return self._documents.get(record.id) or self._handle.found(record)

    @_outlives_ledger
    async def given(self, vector: list[float]) -> Embedded:
        return await self._handle.given(vector)

    @_outlives_ledger
    async def embed(self, text: str) -> Embedded | None:
        return None if "search" in self._own else await self._handle.embed_query(text)

    @_outlives_ledger
    async def _by_vector(self, request: SearchRequest) -> list[Match]:
        if request.filter and not request.exhaustive:
            return await super()._by_vector(request)
        options = search_options(request.filter, self.matcher)
        floor = 2 * request.threshold - 1 - 1e-6 if request.threshold > 0 else float("-inf")
        vector = request.vector or await self._handle.embed_query(request.text)
        hits = await self._handle.nearest(request.text, vector, request.limit, floor=floor, **options)
        return [
            Match(hit.record, score) for hit in hits if (score := relevance(hit.score)) >= request.threshold
        ]

    @_outlives_ledger
    async def rank(self, request: RankRequest) -> Ranking | None:
        handle, options = self._handle, search_options(request.filter, self.matcher)
        await handle.ready()
        await handle.embedding.preparation.wait(request.patience)
        ranking = await handle.off_loop(lambda: handle.store.rank(request, **options))
        if ranking and ranking.ranked:
            nearest = max(ranking.ranked, key=lambda each: each.cosine or 0)
            handle.note_nearest(request.text, request.vector, nearest.record.id, nearest.cosine or 0)
        return ranking

    @_outlives_ledger
    async def by_keywords(self, request: SearchRequest, *, waiting_only: bool = False) -> list[Match]:
        store = self._handle.store
        if waiting_only and not store.waiting:
            return []
        options = search_options(request.filter, self.matcher)
        options |= {"floor": request.threshold, "waiting_only": waiting_only}
        hits = await self._handle.off_loop(lambda: store.search_words(request.text, request.limit, **options))
        return [Match(hit.record, hit.score) for hit in hits]

    @_outlives_ledger
    async def find_text(self, area: str, text: str) -> list[Record]:
        await self._handle.ready()
        return [record] if (record := self._handle.store.duplicate_of(area, text)) else []

    @_outlives_ledger
    async def superseded(self, ids: Sequence[str]) -> Mapping[str, Sequence[Superseded]]:
        return await self._handle.off_loop(lambda: self._handle.store.superseded(ids))

    @_outlives_ledger
    async def replaced_since(self, moment: float) -> Sequence[str]:
        return await self._handle.off_loop(lambda: self._handle.store.replaced_since(moment))

    @_outlives_ledger
    async def _tag(self, tags: Sequence[Record]) -> None:
        await self._handle.off_loop(lambda: self._handle.store.tag(tags))

    @_outlives_ledger
    async def scan(self, read: Callable[[Mapping[str, Record]], T]) -> T:
        return await self._handle.off_loop(lambda: read(self._handle.store.all()))

    async def _add(self, request: WriteRequest) -> list[Record]:
        with self._handle.store.in_use(), with_next_insert(request):
            # The host checks new ids with a plain call, which would load an evicted store on its loop.
            with suppress(StoreRetired):  # The handle passes the insert on.
                await self._handle.ready()
            return await super()._add(request)

    @_outlives_ledger
    async def _edit(self, records: Sequence[Record]) -> None:
        await self._handle.commit(records, existing=True)

    @_outlives_ledger
    async def _remove_unchanged(self, texts: Mapping[str, str]) -> None:
        """Most often they went with the insert, in its transaction."""
        await self._handle.ready()
        if self._handle.store.get(texts):
            await self._handle.commit(remove_if_unchanged=texts)
