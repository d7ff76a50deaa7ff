"""Ranks memories by their vectors and their words together. docs/recall.md explains the weights."""

import re
import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from ..core.outcomes import Outcome, Unavailable
from . import ranking
from .calibration import PROBES, Calibration
from .index import DEAD, READY, Areas, Index, Mask, Predicate, Slots
from .passages import Passages
from .protocol import Ranked, Ranking, RankRequest
from .records import Vectors
from .words import Words

BATCH = 32
WORD_WEIGHT = 1.5
"""Spreads that a word is worth which only this memory holds."""
FLOOR = 1.0
"""Spreads that a memory must reach to stand out from unrelated ones."""
SHARED_WEIGHT = 0.6
FEW = 15
MOST_WITH_IDENTIFIER = 5
MOST_IDENTIFIERS = 16
_TOKEN = re.compile(r"[A-Za-z0-9/~][A-Za-z0-9_./\\:@~-]{0,200}[A-Za-z0-9]")
# A letter and then a digit, a long number that is no year, a version or address, a path or a dotted name.
_IDENTIFIER = re.compile(r"[A-Za-z].*\d|^(?!(19|20)\d\d$)\d{4}|\d\.\d+\.\d|\w[_@\\]\w|/.+/|\w\w\.[A-Za-z]{2}")


class Hybrid:
    """One for each set of vectors. It ranks once `calibration` is set."""

    def __init__(self, index: Index, words: Words) -> None:
        self._index, self._words = index, words
        self.calibration: Calibration | None = None
        self.passages = Passages(index)
        self._best_of_memories, self._best_of_passages = _ProbeBests(index), _ProbeBests(self.passages.index)

    def prepare(self, embed: Callable[[list[str]], Vectors]) -> None:
        """Embed the probes, or else the next batch of passages."""
        if not self.calibration:
            self.calibration = Calibration(embed(PROBES))
        elif batch := self.passages.next_batch(BATCH):
            try:
                self.passages.add(batch, embed([text for _, _, text in batch]))
            except Unavailable as failure:
                if failure.outcome is Outcome.REJECTED:
                    self.passages.add(batch, None)
                raise

    def rank(self, request: RankRequest, areas: Areas, where: Predicate | None) -> Ranking | None:
        if not ((model := self.calibration) and model.is_usable):
            return None
        index, query = self._index, request.vector.vectors[0]
        states, inside = index.view(areas)
        live, ready = states != DEAD, states == READY
        near = self._nearness(model, query, ready & inside)
        words, weights = self._words.bm25(request.words, live)
        fused = near.of_memories + WORD_WEIGHT * words

        def passes(slot: int) -> bool:
            return bool(inside[slot] and (where is None or where(index.record(slot).metadata)))

        scored = takewhile(lambda slot: fused[slot] > -np.inf, ranking.descending(fused, request.limit))
        best = dict.fromkeys(islice(filter(passes, scored), request.limit))
        holders = {
            name: [*filter(passes, self._holders(name, exact, live))]
            for name, exact in identifiers(request.words).items()
        }
        named = [slot for slots in holders.values() for slot in slots]
        watched = [slot for slot in [index.slot(request.watched)] if slot is not None and slot < len(states)]
        slots = list(dict.fromkeys([*named, *best, *watched]))
        vectors = {slot: self._vector(slot, near) for slot in slots if ready[slot]}
        scores = _telling_apart({slot: vectors[slot] for slot in best if fused[slot] >= FLOOR}, fused, model)
        whole = max(1.0, sum(weights.values()))
        ranked = [
            Ranked(
                index.record(slot),
                position=slot,
                cosine=float(vectors[slot] @ query) if slot in vectors else None,
                word_share=min(1.0, float(words[slot]) / whole),
                score=scores.get(slot, float(fused[slot]) if np.isfinite(fused[slot]) else None),
                stands_out=slot in scores,
                is_named=slot in named,
                by_keyword=slot in named
                or bool(words[slot] and WORD_WEIGHT * words[slot] > near.of_memories[slot]),
                passages={self.passages.number(row): float(near.of_passages[row]) for row in near.rows(slot)},
                left_out=None if slot in named or slot in best else "rank" if passes(slot) else "area",
            )
            for slot in slots
        ]
        nearest = max((float(near.of_memories[slot]) for slot in best), default=-np.inf)
        return Ranking(
            ranked,
            nearest - self._chance(model, ready),
            model.personal(query),
            model.standalone(query),
            model.crowding,
            weights,
            # Four digits are as often a price or a sum as a ticket's number.
            is_identified=any(slots and not re.fullmatch(r"\d{4}", name) for name, slots in holders.items()),
        )

    def _nearness(self, model: Calibration, query: Vectors, wanted: Mask) -> "_Nearness":
        direction = model.direction(query)
        offset, (passages, owners) = direction @ model.centre, self.passages.of(wanted)
        of_memories = self._index.scores(direction, wanted) - offset
        of_passages = self.passages.index.scores(direction, passages) - offset
        np.maximum.at(of_memories, owners[passages], of_passages[passages])
        return _Nearness(of_memories, of_passages, np.where(passages, owners, -1))

    def _vector(self, slot: int, near: "_Nearness") -> Vectors:
        """The memory's own, or that of a passage which is nearer."""
        nearer = [row for row in near.rows(slot) if near.of_passages[row] >= near.of_memories[slot]]
        return self.passages.index.vector(nearer[0]) if nearer else self._index.vector(slot)

    def _chance(self, model: Calibration, ready: Mask) -> float:
        """How near the best memory of this store is to a typical message that needs none."""
        bests = np.maximum(
            self._best_of_memories.among(ready, model.generic),
            self._best_of_passages.among(self.passages.of(ready)[0], model.generic),
        )
        return float(np.median(bests - model.generic @ model.centre)) if ready.any() else 0.0

    def _holders(self, name: str, exact: re.Pattern[str], live: Mask) -> list[int]:
        """The memories that hold an identifier to the letter, if few do."""
        holders = (slot for slot in self._words.holding(name, live) if exact.search(self._index.texts[slot]))
        few = list(islice(holders, MOST_WITH_IDENTIFIER + 1))
        return few if len(few) <= MOST_WITH_IDENTIFIER else []


def identifiers(text: str) -> dict[str, re.Pattern[str]]:
    """Each with the pattern that finds it, and nothing longer."""
    names = islice(filter(_IDENTIFIER.search, dict.fromkeys(_TOKEN.findall(text))), MOST_IDENTIFIERS)
    return {
        name: re.compile(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9]|[./-]\d)", re.IGNORECASE)
        for name in names
    }


@dataclass(frozen=True, slots=True)
class _Nearness:
    """In spreads, by slot and by row. Minus infinity for what was not searched."""

    of_memories: Vectors
    of_passages: Vectors
    owners: Slots

    def rows(self, slot: int) -> list[int]:
        return np.flatnonzero(self.owners == slot).tolist() if len(self.owners) else []


class _ProbeBests:
    """Each probe's best score in an index. Only new rows are read, until a best row is deleted."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._lock = threading.Lock()  # Guards the three arrays. Nothing else is taken under it.
        self._read = np.zeros(0, np.bool_)
        self._scores, self._slots = np.zeros(0, np.float32), np.zeros(0, np.intp)

    def among(self, wanted: Mask, probes: Vectors) -> Vectors:
        with self._lock:
            holders = self._slots[self._slots >= 0]
            if not len(self._scores) or len(wanted) < len(self._read) or not wanted[holders].all():
                self._read = np.zeros(0, np.bool_)
                self._scores, self._slots = (
                    np.full(len(probes), -np.inf, np.float32),
                    np.full(len(probes), -1),
                )
            new = np.flatnonzero(wanted & ~np.pad(self._read, (0, len(wanted) - len(self._read))))
            done = 0
            for block, rows in self._index.by_block(new):
                table = probes @ block.take(rows, axis=0).T
                better = table.max(axis=1) > self._scores
                self._slots[better] = new[done + table.argmax(axis=1)[better]]
                self._scores, done = np.maximum(self._scores, table.max(axis=1)), done + len(rows)
            self._read = wanted
            return self._scores


def _telling_apart(vectors: dict[int, Vectors], fused: Vectors, model: Calibration) -> dict[int, float]:
    """What all candidates share, such as a person's name or the store's subject, tells none from another."""
    if not vectors:
        return {}
    centred = np.array([*vectors.values()]) - model.centre
    shared = (
        centred @ centred.mean(axis=0) / (model.spread * max(np.linalg.norm(centred, axis=1).mean(), 1e-9))
    )
    weight = SHARED_WEIGHT * len(vectors) / (len(vectors) + FEW)  # What a few share is the message's subject.
    return {slot: float(fused[slot] - weight * part) for slot, part in zip(vectors, shared, strict=True)}
