"""The parts of long memories. An embedder reads only a text's start, or averages all of it away.

Their vectors live in RAM and in the host's embedding cache, never in the ledger. Only ranking sees them.
"""

import re
from array import array
from collections import deque

import numpy as np

from .index import DEAD, Index, Mask, Slots
from .records import Columns, Entry, Vectors

LONG_TEXT = 600
PASSAGE = 300
MOST_OF_ONE_MEMORY = 64
MOST_IN_STORE = 20_000
"""Beyond these limits a memory's middle, or an older memory's end, is found by its words alone."""
_SOME, _ENOUGH = f".{{1,{PASSAGE}}}", f".{{{PASSAGE // 3},{PASSAGE}}}"
_PASSAGE = re.compile(rf"{_SOME}\Z|{_ENOUGH}(?:[.!?]\s|[\n。！？])|{_ENOUGH}\s|{_SOME}", re.DOTALL)

Pending = tuple[int, int, str]
"""A memory's slot, and the number and text of one of its passages."""


def split(text: str) -> list[str]:
    """Passages that join to `text`, cut at a sentence's end or else a word's. Empty for a short text."""
    return _PASSAGE.findall(text) if len(text) > LONG_TEXT else []


class Passages:
    """One thread adds; any number read."""

    def __init__(self, memories: Index) -> None:
        self._memories = memories
        self.index = Index()
        self._owners, self._numbers = array("q"), array("q")
        self._scanned = 0
        self._pending: deque[Pending] = deque()

    @property
    def is_behind(self) -> bool:
        return bool(self._pending) or self._scanned < len(self._memories.ids)

    def next_batch(self, size: int) -> list[Pending]:
        """Of those that lack a vector, the newest memories' first."""
        states, texts = self._memories.view()[0], self._memories.texts
        room = MOST_IN_STORE - int(np.count_nonzero(self.of(states != DEAD)[0])) - len(self._pending)
        found: list[Pending] = []
        for slot in reversed(range(self._scanned, len(states))):
            if len(texts[slot]) > LONG_TEXT and states[slot] != DEAD and len(found) < room:
                parts = [
                    (slot, number, text) for number, text in enumerate(split(texts[slot])) if text.strip()
                ]
                half = MOST_OF_ONE_MEMORY // 2
                found += parts if len(parts) <= MOST_OF_ONE_MEMORY else parts[:half] + parts[-half:]
        self._pending.extendleft(reversed(found))
        self._scanned = len(states)
        return [self._pending[at] for at in range(min(size, len(self._pending)))]

    def add(self, batch: list[Pending], vectors: Vectors | None) -> None:
        """The last `next_batch`, with its vectors. None gives up on passages that the model refuses."""
        if vectors is not None:
            self._owners.extend(slot for slot, _, _ in batch)
            self._numbers.extend(number for _, number, _ in batch)
            rows = zip(batch, vectors, strict=True)
            entries = [
                Entry(f"{slot} {number}", "", "{}", "", row.tobytes()) for (slot, number, _), row in rows
            ]
            self.index.apply(Columns.of([0] * len(entries), entries))
        for _ in batch:
            self._pending.popleft()

    def of(self, memories: Mask) -> tuple[Mask, Slots]:
        """Which passages belong to `memories`, and the slot of each passage's memory."""
        owners = np.array(self._owners[: len(self.index)], np.intp)
        known = owners < len(memories)
        known[known] = memories[owners[known]]
        return known, owners

    def number(self, row: int) -> int:
        return self._numbers[row]
