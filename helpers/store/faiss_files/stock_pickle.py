"""`index.pkl`: langchain's pickle of (docstore, {position in the index: id})."""

import datetime
import gc
import io
import pickle
import struct
from collections import OrderedDict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.documents import Document

from ...core.text import well_formed
from ..errors import InvalidMemory
from ..records import Entry, Record

_DOCSTORE = b"langchain_community.docstore.in_memory\nInMemoryDocstore\n"
_START = pickle.PROTO + b"\x04" + pickle.GLOBAL
_ITEMS_PER_CHUNK = 1000
# The time and id of the last change. They stand twice, as their own check, in a value that a reader pops.
_LAST_CHANGE = struct.Struct("<dqdq")
_BEFORE_LAST_CHANGE = _START + _DOCSTORE + pickle.SHORT_BINBYTES + bytes([_LAST_CHANGE.size])


def chunks(entries: Iterable[Entry], indexed_ids: Iterable[str], last: tuple[float, int]) -> Iterator[bytes]:
    """The pickle, piece by piece.

    One `pickle.dump` would need every Document at once, and that many objects set off a full garbage
    collection, which stops every chat. So the two dictionaries are spelled out around pickled items.
    """
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, protocol=4)
    pickler.fast = True  # No memo, so that pieces can follow each other.

    def piece(value: object) -> bytes:
        buffer.seek(0)
        buffer.truncate()
        pickler.dump(value)
        return buffer.getvalue()[2:-1]

    def dictionary(items: Iterator[tuple[object, object]]) -> Iterator[bytes]:
        yield pickle.EMPTY_DICT
        while chunk := b"".join(piece(key) + piece(value) for key, value in islice(items, _ITEMS_PER_CHUNK)):
            yield pickle.MARK + chunk + pickle.SETITEMS

    yield _BEFORE_LAST_CHANGE + _LAST_CHANGE.pack(*last, *last) + pickle.POP
    yield pickle.EMPTY_TUPLE + pickle.NEWOBJ
    yield pickle.EMPTY_DICT + piece("_dict")
    yield from dictionary((entry.id, as_document(entry.record())) for entry in entries)
    yield pickle.SETITEM + pickle.BUILD
    yield from dictionary(enumerate(indexed_ids))
    yield pickle.TUPLE2 + pickle.STOP


def written_here(path: Path) -> bool:
    """Stock's pickles start with a frame, and ours with a class."""
    with path.open("rb") as file:
        return file.read(3) == _START


def holds_changes_after(path: Path, last: tuple[float, int]) -> bool:
    """Whether it is a checkpoint of ours that is newer than a ledger whose last change is `last`."""
    with path.open("rb") as file:
        start, packed = file.read(len(_BEFORE_LAST_CHANGE)), file.read(_LAST_CHANGE.size)
    if start != _BEFORE_LAST_CHANGE or len(packed) < _LAST_CHANGE.size:
        return False
    found = _LAST_CHANGE.unpack(packed)
    return found[:2] == found[2:] > last


def as_document(record: Record) -> Document:
    return Document(record.text, id=record.id, metadata=record.metadata)


@dataclass(slots=True)
class Unpickled:
    entries: dict[str, Entry] = field(default_factory=dict)
    positions: dict[int, str] | None = None
    faults: list[str] = field(default_factory=list)


def read(path: Path) -> Unpickled:
    """Every document that can be read, also from a file that is cut or altered. Runs no code from it."""
    collecting = gc.isenabled()
    gc.disable()  # See `chunks`.
    try:
        with path.open("rb") as file:
            return _Reader(file).collect()
    finally:
        if collecting:
            gc.enable()


class _Inert:
    """Stands in for any class that is not allowed. It accepts whatever the pickle does to it."""

    state: Any = None

    def __init__(self, *args: object, **kwargs: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        self.state = state

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def extend(self, items: object) -> None:
        pass

    def __str__(self) -> str:
        return "(unreadable value)"


def _numpy_scalar(dtype: _Inert, data: bytes) -> object:
    code = getattr(dtype, "code", "O")
    return np.frombuffer(data, code)[0].item() if code[0] in "fiub" else _Inert()


class _NumpyType(_Inert):
    def __init__(self, code: str, *args: object) -> None:
        self.code = code


_DOCUMENT_MODULES = ("langchain_core.documents.base", "langchain.schema.document")
_ALLOWED: dict[tuple[str, str], Any] = {
    ("langchain_community.docstore.in_memory", "InMemoryDocstore"): _Inert,
    ("langchain.docstore.in_memory", "InMemoryDocstore"): _Inert,
    ("builtins", "set"): set,
    ("builtins", "frozenset"): frozenset,
    ("collections", "OrderedDict"): OrderedDict,
    ("datetime", "date"): datetime.date,
    ("datetime", "datetime"): datetime.datetime,
    ("datetime", "timedelta"): datetime.timedelta,
    ("datetime", "timezone"): datetime.timezone,
    ("numpy", "dtype"): _NumpyType,
    ("numpy.core.multiarray", "scalar"): _numpy_scalar,
    ("numpy._core.multiarray", "scalar"): _numpy_scalar,
}


class _Reader(pickle._Unpickler):
    """The pure Python unpickler: the C one allocates gigabytes when a flipped bit names a far memo slot."""

    def __init__(self, file: io.BufferedReader) -> None:
        super().__init__(file)
        self._result = Unpickled()
        self._foreign = False
        # Each document joins this list as it is parsed, so a cut file gives up all before the cut.
        documents: list[_Inert] = []

        class SeenDocument(_Inert):
            def __setstate__(self, state: object) -> None:
                self.state = state
                documents.append(self)

        self._documents = documents
        self._document_class = SeenDocument

    def find_class(self, module: str, name: str) -> Any:
        if name == "Document" and module in _DOCUMENT_MODULES:
            return self._document_class
        if name == "Memory.Area":  # Older hosts stored the enum in place of its value.
            return str
        self._foreign |= (module, name) not in _ALLOWED
        return _ALLOWED.get((module, name), _Inert)

    def read_documents(self) -> Iterable[tuple[Any, _Inert]]:
        try:
            docstore, positions = self.load()
            documents = docstore.state["_dict"].items()
            if not all(type(at) is int and type(key) is str for at, key in positions.items()):
                raise ValueError("not a map of positions to ids")
        except OSError:
            raise
        except Exception:  # A damaged pickle can raise anything.
            self._result.faults.append("index.pkl is cut short or altered")
            return ((None, document) for document in self._documents)
        self._result.positions = {at: well_formed(key) for at, key in positions.items()}
        return documents  # type: ignore[no-any-return]

    def collect(self) -> Unpickled:
        result, odd = self._result, 0
        for key, document in self.read_documents():
            try:
                fields = document.state["__dict__"]
                named = fields["metadata"].get("id")
                record = Record(key or named or fields["id"], fields["page_content"], fields["metadata"])
                if type(record.id) is not str or type(record.text) is not str:
                    raise TypeError("not a document")
                entry = Entry.of(record)
                result.entries[entry.id] = entry
                odd += named not in (None, record.id)
            except (AttributeError, InvalidMemory, KeyError, TypeError, ValueError):
                odd += 1
        if odd:
            result.faults.append(f"index.pkl holds {odd:,} malformed entries")
        if self._foreign:
            result.faults.append("index.pkl names a class that is not allowed")
        self._release()
        return result

    def _release(self) -> None:
        """Free the parsed objects one by one: all at once would hold the interpreter for too long."""
        memo = vars(self)["memo"]
        while memo:
            memo.popitem()
        while self._documents:
            self._documents.pop().state = None
