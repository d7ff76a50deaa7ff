"""Records as the langchain Documents that the host expects."""

from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping, Sequence
from threading import Lock
from typing import Any
from uuid import uuid4

from langchain_core.documents import Document

from ...store.faiss_files.stock_pickle import as_document
from ...store.records import SCRATCH_KEY, Record

_MOST_REMEMBERED = 512


def as_records(documents: Sequence[Document], ids: Sequence[str] | None = None) -> list[Record]:
    ids = ids or [doc.metadata.get("id") or doc.id or str(uuid4()) for doc in documents]
    return [Record(key, doc.page_content, doc.metadata) for key, doc in zip(ids, documents, strict=True)]


class Documents(Mapping[str, Document]):
    def __init__(self, records: Mapping[str, Record]) -> None:
        self._records = records

    def __getitem__(self, key: str) -> Document:
        return as_document(self._records[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._records)

    def __len__(self) -> int:
        return len(self._records)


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


def referring_to(documents: Mapping[str, Document], ids: Collection[str]) -> list[Document]:
    """The others whose metadata names one of `ids`, by the host's rule. Its own scan is quadratic."""
    wanted = set(ids)

    def refers(value: object) -> bool:
        if isinstance(value, dict | list | tuple | set):
            return any(map(refers, value.values() if isinstance(value, dict) else value))
        text = str(value or "").strip()
        return bool(text) and (text in wanted or not wanted.isdisjoint(text.split(",")))

    return [
        document for key, document in documents.items() if key not in wanted and refers(document.metadata)
    ]
