"""Records as the langchain Documents that the host expects."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import Lock
from typing import Any, TypeVar
from uuid import uuid4

from langchain_core.documents import Document

from ...store.faiss_files.stock_pickle import as_document
from ...store.records import SCRATCH_KEY, Record

T = TypeVar("T")
_MOST_REMEMBERED = 512


def as_record(document: Document, key: str = "") -> Record:
    key = key or document.metadata.get("id") or document.id or str(uuid4())
    return Record(key, document.page_content, document.metadata)


def as_records(documents: Sequence[Document], ids: Sequence[str] | None = None) -> list[Record]:
    return [as_record(doc, key) for doc, key in zip(documents, ids or [""] * len(documents), strict=True)]


class Converted(Mapping[str, T]):
    """Each value is converted when it is asked for."""

    def __init__(self, values: Mapping[str, Any], convert: Callable[[Any], T]) -> None:
        self._values, self._convert = values, convert

    def __getitem__(self, key: str) -> T:
        return self._convert(self._values[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)


class ScoreNotes:
    """Consolidation writes a score into a search result, and later reads it back through `get_by_ids`.

    Every Document that we hand out is a copy, so that one value is carried across here.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._found: OrderedDict[str, tuple[dict[str, Any], object]] = OrderedDict()

    def found(self, record: Record) -> Document:
        document = as_document(record)
        with self._lock:
            self._found[record.id] = (document.metadata, self._score(record.id))
            self._found.move_to_end(record.id)
            if len(self._found) > _MOST_REMEMBERED:
                self._found.popitem(last=False)
        return document

    def fetched(self, record: Record) -> Document:
        document = as_document(record)
        if (score := self._score(record.id)) is not None:
            document.metadata[SCRATCH_KEY] = score
        return document

    def _score(self, key: str) -> object:
        metadata, earlier = self._found.get(key, ({}, None))
        return metadata.get(SCRATCH_KEY, earlier)
