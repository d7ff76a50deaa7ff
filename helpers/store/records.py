"""The values that go into a store and come out of it."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, time
from enum import Enum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.outcomes import Fault, FaultKind, Outcome, Unavailable
from ..core.text import well_formed
from .errors import InvalidMemory
from .unit_length import normalised

MAX_TEXT_CHARS = 1_000_000
MAX_METADATA_CHARS = 100_000
MAX_METADATA_DEPTH = 32
MAX_ID_CHARS = 256
MAX_MEMORIES = 1_000_000
HARMLESS_TEXT = "Hello."
"""Tells a model that fails on one text from one that fails on all, as when none is loaded."""
# The host's consolidation notes a score under this key on search results. It is no part of a memory.
SCRATCH_KEY = "_consolidation_similarity"
EDITED_AT, IMPORTED_AT = "edited_at", "imported_at"
"""Keys of the metadata, beside the host's `timestamp` and in its format."""
_AREAS = {
    name: area for area in ("main", "fragments", "solutions") for name in (area, area.removesuffix("s"))
}

_TEXT = {str}
_COMPACT_JSON = json.JSONEncoder(separators=(",", ":"))

Vectors = NDArray[np.float32]


@dataclass(frozen=True, slots=True)
class Record:
    """One memory. A store hands out copies, so changing `metadata` changes nothing that is stored."""

    id: str
    text: str
    metadata: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Hit:
    record: Record
    score: float


@dataclass(frozen=True, slots=True)
class Superseded:
    record: Record
    until: float
    """In epoch seconds."""


@dataclass(frozen=True, slots=True)
class Model:
    """An embedding model, as the host names it in `embedding.json`."""

    provider: str
    name: str

    def __str__(self) -> str:
        return f"{self.provider}/{self.name}"


@dataclass(frozen=True, slots=True)
class Embedded:
    """Vectors, one a row, that carry their model: a store never mixes the vectors of two."""

    model: Model
    vectors: Vectors
    """Of length 1."""
    as_given: Vectors | None = None
    """Stored in their place, since stock goes on adding vectors of the model's own length."""

    @classmethod
    def of(cls, model: Model, rows: Sequence[Sequence[float]], expected: int) -> "Embedded":
        """Checks an embedder's answer to `expected` texts."""
        try:
            vectors = np.array(rows, dtype=np.float32)
        except (TypeError, ValueError):
            vectors = np.empty(0, np.float32)
        if vectors.ndim != 2 or len(vectors) != expected:
            raise unusable_answer("its answer is not one vector for each text")
        if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
            raise unusable_answer("its vector holds NaN, or only zeros")
        return cls(model, normalised(vectors), vectors)

    @property
    def dimension(self) -> int:
        return int(self.vectors.shape[1])

    def attach_to(self, entries: Sequence["Entry"]) -> list["Entry"]:
        rows = self.vectors if self.as_given is None else self.as_given
        return [entry._replace(vector=row.tobytes()) for entry, row in zip(entries, rows, strict=True)]


@dataclass(frozen=True, slots=True)
class Change:
    """What one transaction did. `id` is None when there was nothing to do.

    `removed` holds the ids that were really there. An id in both lists was replaced.
    """

    id: int | None = None
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class Entry(NamedTuple):
    """A record as it is stored: metadata as JSON, the vector as float32 bytes. Its text is well-formed."""

    id: str
    text: str
    metadata: str
    area: str
    vector: bytes | None = None

    @classmethod
    def of(cls, record: Record) -> "Entry":
        metadata = plain(record.metadata)
        # The host deletes by the id in the metadata, so the two must agree.
        metadata["id"] = record.id
        metadata.pop(SCRATCH_KEY, None)
        area = metadata.get("area")
        area = well_formed(area) if isinstance(area, str) else ""
        encoded = well_formed_json(_COMPACT_JSON.encode(metadata))
        return cls(well_formed(record.id), well_formed(record.text), encoded, area)

    @property
    def content(self) -> tuple[str, str]:
        return self.text, self.metadata

    def record(self) -> Record:
        return Record(self.id, self.text, json.loads(self.metadata))


class Columns(NamedTuple):
    """Entries and their version numbers, field by field. A large store loads twice as fast this way."""

    versions: Sequence[int]
    ids: Sequence[str]
    texts: Sequence[str]
    metadata: Sequence[str]
    areas: Sequence[str]
    vectors: Sequence[bytes | None]

    @classmethod
    def of(cls, versions: Sequence[int], entries: Sequence[Entry]) -> "Columns":
        return cls(versions, *(zip(*entries, strict=True) if entries else [()] * len(Entry._fields)))


def unusable_answer(what: str) -> Unavailable:
    """It counts as a refusal of these texts, since the model is up and may do well with others."""
    return Unavailable(
        Outcome.REJECTED, f"the embedding model failed: {what}", Fault(FaultKind.BAD_INPUT, what)
    )


def tagged(stored: Sequence[Record], tags: Sequence[Record]) -> list[Record]:
    """Those of `stored` that still have the text that was tagged, with the metadata added."""
    added = {(record.id, record.text): record.metadata for record in tags}
    return [
        Record(record.id, record.text, record.metadata | more)
        for record in stored
        if (more := added.get((record.id, record.text)))
    ]


def recalled_area(typed: str) -> str | None:
    """The area that is meant, if it is a spelling of one of the host's three."""
    return _AREAS.get(typed.strip().lower())


def checked(record: Record) -> Entry:
    """The entry for a new record. Limits apply to new writes only: what stock stored always opens."""
    if not (isinstance(record.id, str) and 0 < len(record.id) <= MAX_ID_CHARS and record.id.isprintable()):
        raise InvalidMemory(f"A memory's id must be 1 to {MAX_ID_CHARS} printable characters.")
    if not isinstance(record.text, str) or not isinstance(record.metadata, Mapping):
        raise InvalidMemory("A memory must be text, with a dictionary as its metadata.")
    if len(record.text) > MAX_TEXT_CHARS:
        raise InvalidMemory(
            f"This memory has {len(record.text):,} characters, and the limit is {MAX_TEXT_CHARS:,}. "
            "Save it in parts."
        )
    entry = Entry.of(record)
    if len(entry.metadata) > MAX_METADATA_CHARS:
        raise InvalidMemory(
            f"This memory's metadata takes {len(entry.metadata):,} characters as JSON, and the limit is "
            f"{MAX_METADATA_CHARS:,}. Put long values in the text."
        )
    return entry


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as plain JSON values, which any reader of the checkpoint can load and show."""
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > MAX_METADATA_DEPTH:
        raise InvalidMemory(f"A memory's metadata may be nested at most {MAX_METADATA_DEPTH} levels deep.")
    if type(value) is dict and _TEXT.issuperset(map(type, (*value, *value.values()))):
        return value.copy()  # What the host writes.
    if isinstance(value, Mapping):
        return {str(plain(key, depth + 1)): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((plain(item, depth + 1) for item in value), key=str)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, np.generic | np.ndarray):
        return plain(value.tolist(), depth + 1)
    if isinstance(value, Enum):
        return plain(value.value, depth + 1)
    return value.isoformat() if isinstance(value, date | time) else str(value)


def well_formed_json(encoded: str) -> str:
    """`well_formed` for every key and string in compact JSON."""
    if "\\ud" not in encoded:
        return encoded
    unescaped = json.dumps(json.loads(encoded), ensure_ascii=False)
    return _COMPACT_JSON.encode(json.loads(well_formed(unescaped)))


def to_bytes(text: str) -> bytes:
    """Also for text that is not well-formed, which strict UTF-8 refuses."""
    return text.encode("utf-8", "surrogatepass")


def to_text(data: bytes) -> str:
    """Well-formed, although a ledger from an earlier release can hold surrogates."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return well_formed(data.decode("utf-8", "surrogatepass"))
