"""The live memories in RAM. One thread writes; any number read, and none waits for the disk.

Slots are only ever appended, and a slot's text and vector never change. A reader copies the list of
states and needs no lock after that. Columns hold plain strings and numbers, which the garbage collector
does not visit.

Rows have length 1, so a score is a cosine. Vectors come in and go out at the length that their model gave.
"""

import json
import mmap
import threading
from array import array
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import ranking
from .pins import PIN_IN_JSON
from .records import Columns, Entry, Hit, Record, Vectors
from .unit_length import normalise

DEAD, WAITING, READY = 0, 1, 2
_BLOCK_ROWS = 8192
# Below this share of the store it is cheaper to gather the wanted rows than to score them all.
_SPARSE = 0.2
# One core cannot read memory as fast as it multiplies.
_BLOCKS_FOR_TWO_THREADS = 4
_LOWEST_SCORE = float(np.finfo(np.float32).min)

Predicate = Callable[[dict[str, Any]], object]
Areas = Collection[str] | Callable[[str], object] | None
"""Which areas to search: their names, a test of a name, or None for all."""
Slots = NDArray[np.intp]
Mask = NDArray[np.bool_]


class Index:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.ids: list[str] = []
        self.texts: list[str] = []
        self.versions = array("q")
        self._metadata: list[str] = []
        self._areas = array("i")
        self._area_codes: dict[str, int] = {}
        self._area_names: list[str] = []
        self._states = bytearray()
        self._blocks: dict[int, Vectors] = {}
        self._lengths: dict[int, Vectors] = {}  # Only for blocks in which a row was scaled.
        self._pages: dict[int, mmap.mmap] = {}
        self._slots: dict[str, int] = {}
        # Slots with equal text form a chain, from the newest back.
        self._newest_with_text: dict[str, int] = {}
        self._older_with_text = array("i")
        self._with_pin: frozenset[str] = frozenset()
        self.waiting = 0

    def __len__(self) -> int:
        return len(self._slots)

    @property
    def ready(self) -> int:
        return len(self._slots) - self.waiting

    @property
    def dead(self) -> int:
        return len(self.ids) - len(self._slots)

    def apply(self, add: Columns, remove: Collection[str] = ()) -> None:
        """Readers see all of it or none."""
        slots, newest = range(len(self.ids), len(self.ids) + len(add.ids)), self._newest_with_text
        for area in set(add.areas).difference(self._area_codes):
            self._area_names.append(area)
            self._area_codes[area] = len(self._area_codes)
        self.ids += add.ids
        self.texts += add.texts
        self.versions.extend(add.versions)
        self._metadata += add.metadata
        for slot, text, vector in zip(slots, add.texts, add.vectors, strict=True):
            self._older_with_text.append(newest.get(text, -1))
            newest[text] = slot
            if vector is not None:
                self._write_vector(slot, vector)
        self._normalise(slots.start, slots.stop)
        states = bytes([WAITING if vector is None else READY for vector in add.vectors])
        with_pin = [key for key, data in zip(add.ids, add.metadata, strict=True) if PIN_IN_JSON in data]
        with self._lock:
            self._with_pin = self._with_pin.difference(remove).union(with_pin)
            for key in remove:
                slot = self._slots.pop(key)
                self.waiting -= self._states[slot] == WAITING
                self._states[slot] = DEAD
            self._slots.update(zip(add.ids, slots, strict=True))
            self._areas.extend(map(self._area_codes.__getitem__, add.areas))
            self._states += states
            self.waiting += states.count(WAITING)

    def fill(self, slot: int, vector: bytes) -> None:
        """Give a waiting memory its vector."""
        self._write_vector(slot, vector)
        self._normalise(slot, slot + 1)
        with self._lock:
            self._states[slot] = READY
            self.waiting -= 1

    def _write_vector(self, slot: int, vector: bytes) -> None:
        block, row = divmod(slot, _BLOCK_ROWS)
        if block not in self._blocks:
            # Mapped pages cost nothing until written, and go straight back to the system when freed.
            pages = self._pages[block] = mmap.mmap(-1, _BLOCK_ROWS * len(vector), access=mmap.ACCESS_COPY)
            # Faster to scan, and too wasteful for a small store.
            if block and hasattr(mmap, "MADV_HUGEPAGE"):
                with suppress(OSError):
                    pages.madvise(mmap.MADV_HUGEPAGE)
            self._blocks[block] = np.frombuffer(pages, np.float32).reshape(_BLOCK_ROWS, -1)
        self._pages[block][row * len(vector) : (row + 1) * len(vector)] = vector

    def _normalise(self, start: int, stop: int) -> None:
        for block in range(start // _BLOCK_ROWS, -(-stop // _BLOCK_ROWS)):
            rows = slice(max(start - block * _BLOCK_ROWS, 0), stop - block * _BLOCK_ROWS)
            if block in self._blocks and (lengths := normalise(self._blocks[block][rows])) is not None:
                self._lengths.setdefault(block, np.ones(_BLOCK_ROWS, np.float32))[rows] = lengths

    def as_given(self, slots: Slots) -> bytes:
        """The vectors of ascending slots that are ready, at their model's length."""
        return b"".join(
            self._rows_as_given(block, slots[slots // _BLOCK_ROWS == block] % _BLOCK_ROWS)
            for block in np.unique(slots // _BLOCK_ROWS).tolist()
        )

    def _rows_as_given(self, block: int, rows: Slots | int) -> bytes:
        vectors, lengths = self._blocks[block][rows], self._lengths.get(block)
        return (vectors if lengths is None else vectors * lengths[rows, None]).tobytes()

    def slot(self, key: str) -> int | None:
        with self._lock:
            return self._slots.get(key)

    def slots_by_id(self) -> dict[str, int]:
        with self._lock:
            return self._slots.copy()

    def is_waiting(self, slot: int) -> bool:
        return self._states[slot] == WAITING

    def vector(self, slot: int) -> Vectors:
        return self._blocks[slot // _BLOCK_ROWS][slot % _BLOCK_ROWS]  # type: ignore[no-any-return]

    def entry(self, slot: int, *, with_vector: bool = False) -> Entry:
        vector = None
        if with_vector and self._states[slot] == READY:
            vector = self._rows_as_given(*divmod(slot, _BLOCK_ROWS))
        area = self._area_names[self._areas[slot]]
        return Entry(self.ids[slot], self.texts[slot], self._metadata[slot], area, vector)

    def find(self, key: str, *, with_vector: bool = False) -> Entry | None:
        slot = self.slot(key)
        return None if slot is None else self.entry(slot, with_vector=with_vector)

    def record(self, slot: int) -> Record:
        return Record(self.ids[slot], self.texts[slot], json.loads(self._metadata[slot]))

    def with_text(self, text: str, area: str) -> int | None:
        slot, code = self._newest_with_text.get(text, -1), self._area_codes.get(area)
        while slot >= 0:
            if slot < len(self._states) and self._states[slot] != DEAD and self._areas[slot] == code:
                return slot
            slot = self._older_with_text[slot]
        return None

    def with_pins(self) -> list[Record]:
        with self._lock:
            slots = [self._slots[key] for key in self._with_pin]
        return [*map(self.record, slots)]

    def ids_with_metadata(self, fragment: str, *, without: str) -> list[str]:
        """A quick scan of the JSON as it is stored."""
        found = ((key, self._metadata[slot]) for key, slot in self.slots_by_id().items())
        return [key for key, metadata in found if fragment in metadata and without not in metadata]

    def view(self, areas: Areas = None) -> tuple[NDArray[np.uint8], NDArray[np.bool_]]:
        """The state of every slot at this moment, and which slots are in `areas`."""
        with self._lock:
            states = np.frombuffer(bytes(self._states), np.uint8)
            codes = np.frombuffer(self._areas.tobytes() if areas is not None else b"", np.intc)
        inside = np.full(len(states), areas is None)
        if areas is not None:
            wanted = areas if callable(areas) else areas.__contains__
            for code, name in enumerate(self._area_names.copy()):
                if wanted(name):
                    inside |= codes == code
        return states, inside

    def slots_in(self, *wanted: int) -> Slots:
        return np.flatnonzero(np.isin(self.view()[0], wanted))

    def by_block(self, slots: Slots) -> Iterator[tuple[Vectors, Slots]]:
        """For ascending slots that are ready: each block, with the rows of it that are meant."""
        if len(slots):
            edges = np.searchsorted(slots, np.arange(0, slots[-1] + _BLOCK_ROWS + 1, _BLOCK_ROWS)).tolist()
            for block, (start, end) in enumerate(pairwise(edges)):
                if end > start:
                    yield self._blocks[block], slots[start:end] - block * _BLOCK_ROWS

    def search(
        self, query: Vectors, limit: int, areas: Areas, where: Predicate | None, floor: float
    ) -> list[Hit]:
        states, inside = self.view(areas)
        wanted = inside & (states == READY)
        if np.count_nonzero(wanted) <= _SPARSE * len(wanted):
            slots = np.flatnonzero(wanted)
            return self.best(slots, self._score_some(slots, query), limit, where, floor)
        scores = self.scores(query, wanted)
        return self.best(range(len(scores)), scores, limit, where, max(floor, _LOWEST_SCORE))

    def scores(self, query: Vectors, wanted: Mask) -> Vectors:
        """By slot: the inner product for those that are `wanted`, which must be ready, or minus infinity."""
        if np.count_nonzero(wanted) > _SPARSE * len(wanted):
            scores = self._score_all(len(wanted), query)
            scores[~wanted] = -np.inf
            return scores
        scores, slots = np.full(len(wanted), -np.inf, np.float32), np.flatnonzero(wanted)
        scores[slots] = self._score_some(slots, query)
        return scores

    def _score_some(self, slots: Slots, query: Vectors) -> Vectors:
        parts = [ranking.score_rows(block, rows, query) for block, rows in self.by_block(slots)]
        return np.concatenate(parts) if parts else np.zeros(0, np.float32)

    def _score_all(self, count: int, query: Vectors) -> Vectors:
        table = np.empty((-(-count // _BLOCK_ROWS), _BLOCK_ROWS), np.float32)
        numbers = iter(range(len(table)))

        def score_remaining() -> None:
            for number in numbers:
                if (block := self._blocks.get(number)) is not None:
                    ranking.score_block(block, count - number * _BLOCK_ROWS, query, table[number])

        if len(table) < _BLOCKS_FOR_TWO_THREADS:
            score_remaining()
        else:
            with ThreadPoolExecutor(1) as beside:
                other = beside.submit(score_remaining)
                score_remaining()
                other.result()
        return table.ravel()[:count]

    def best(
        self, slots: Slots | range, scores: Vectors, limit: int, where: Predicate | None, floor: float
    ) -> list[Hit]:
        """The top of the slots that pass `where`, which is asked in order of rank and no further."""
        hits: list[Hit] = []
        for at in ranking.descending(scores, limit):
            if limit <= 0 or not scores[at] >= floor:
                break
            record = self.record(slots[at])
            if where is None or where(record.metadata):
                hits.append(Hit(record, float(scores[at])))
                if len(hits) == limit:
                    break
        return hits


class Snapshot(Mapping[str, Record]):
    """The memories at one moment. A record is built when it is asked for."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._slots = index.slots_by_id()

    def __getitem__(self, key: str) -> Record:
        return self._index.record(self._slots[key])

    def __iter__(self) -> Iterator[str]:
        return iter(self._slots)

    def __len__(self) -> int:
        return len(self._slots)
