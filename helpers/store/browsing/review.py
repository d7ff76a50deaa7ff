"""Finding memories that repeat or contradict each other, and carrying out what the user decides."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256

import numpy as np

from ..errors import StoreError
from ..index import READY, WAITING, Index, Slots
from ..ledger import notes
from ..pins import pin_of
from ..records import EDITED_AT, Record, Vectors
from ..store import Store
from .earlier import REVIEW
from .likeness import LEAST_NEARNESS, Likeness, Reading, compare
from .pages import knowledge_file

NEIGHBOURS = 6
REPEATS = 2
"""Of the older memories that one repeats, so many are proposed."""
SERIES = 4
"""A memory that conflicts with so many others is one of a series, such as a daily report, and with none."""
# A step takes a few milliseconds, and between any two the caller can make way.
_ROWS, _COLUMNS, _TEXTS, _PAIRS = 128, 2048, 200, 20

Step = Callable[[float], object]
"""Told what share is done. It may block, or raise to end the review."""


@dataclass(frozen=True, slots=True)
class Proposal:
    """It holds no text, so it can outlive a purge."""

    key: str
    """The same in every review, until one of the texts is edited."""
    likeness: Likeness
    ids: tuple[str, ...]
    """The last written first."""


def propose(store: Store, step: Step) -> list[Proposal]:
    """Conflicts come first. Memories that wait for their vectors are only compared to the letter."""
    with store.in_use():
        view = store._sessions.reading().view
        index, found = view.index, []
        groups = _by_wording(index, step)
        found += [(Likeness.SAME, 1.0, group) for group in groups if len(group) > 1]
        slots = np.array(sorted(group[0] for group in groups if not index.is_waiting(group[0])), np.intp)
        calibration = view.hybrid.calibration
        crowding = calibration.crowding if calibration and calibration.is_usable else _crowding(index, slots)
        found += _judged(index, dict(_neighbours(index, slots, crowding, step)), step)
        found.sort(key=lambda each: (not each[0].is_conflict, -each[1]))
        return [
            Proposal(_key([*map(index.record, group)]), likeness, tuple(index.ids[slot] for slot in group))
            for likeness, _, group in found
        ]


def _by_wording(index: Index, step: Step) -> list[list[int]]:
    """Knowledge is left out: its files would bring back whatever was decided."""
    groups: dict[str, list[int]] = {}
    for count, slot in enumerate(index.slots_in(READY, WAITING)[::-1].tolist()):
        if count % _TEXTS == 0:
            step(0.1 * count / max(1, len(index)))
        if not knowledge_file((record := index.record(slot)).metadata):
            groups.setdefault(" ".join(record.text.casefold().split()).rstrip(".!"), []).append(slot)
    return list(groups.values())


def _rows(index: Index, slots: Slots) -> Vectors:
    return np.concatenate([block[rows] for block, rows in index.by_block(slots)])


def _crowding(index: Index, slots: Slots) -> float:
    """The cosine of unrelated texts, for a model that no recall has calibrated yet."""
    if len(slots) < 20:
        return 0.0
    sample = _rows(index, slots[:: len(slots) // _ROWS + 1])
    return float(np.clip(np.quantile(sample @ sample.T, 0.05), 0, 0.8))


def _neighbours(
    index: Index, slots: Slots, crowding: float, step: Step
) -> Iterator[tuple[tuple[int, int], float]]:
    """Each memory's nearest older ones, so that the pairs grow with the store and not with its square."""
    least = crowding + LEAST_NEARNESS * (1 - crowding)
    cosines = np.full((len(slots), NEIGHBOURS), least, np.float32)
    nearest = np.full((len(slots), NEIGHBOURS), -1)
    for first in range(0, len(slots), _COLUMNS):
        older = _rows(index, slots[first : first + _COLUMNS]).T
        for start in range(first, len(slots), _ROWS):
            step(0.1 + 0.6 * (1 - (1 - first / len(slots)) ** 2))
            rows = slice(start, start + _ROWS)
            table = _rows(index, slots[rows]) @ older
            if start < first + _COLUMNS:
                table = np.tril(table, start - first - 1)
            table = np.hstack([cosines[rows], table])
            best = np.argpartition(table, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:]
            known = np.take_along_axis(nearest[rows], np.minimum(best, NEIGHBOURS - 1), axis=1)
            nearest[rows] = np.where(best < NEIGHBOURS, known, first + best - NEIGHBOURS)
            cosines[rows] = np.take_along_axis(table, best, axis=1)
    for row in range(len(slots)):
        if row % _TEXTS == 0:
            step(0.7)
        for other, cosine in zip(nearest[row].tolist(), cosines[row].tolist(), strict=True):
            if other >= 0:
                yield (int(slots[row]), int(slots[other])), (cosine - crowding) / (1 - crowding)


def _judged(
    index: Index, pairs: dict[tuple[int, int], float], step: Step
) -> list[tuple[Likeness, float, list[int]]]:
    read = lru_cache(10_000)(lambda slot: Reading.of(index.texts[slot]))
    found = []
    for count, ((newer, older), nearness) in enumerate(pairs.items()):
        if count % _PAIRS == 0:
            step(0.7 + 0.3 * count / len(pairs))
        if likeness := compare(read(newer), read(older), nearness):
            found.append((likeness, nearness, [newer, older]))
    rivals = Counter(slot for likeness, _, pair in found if likeness.is_conflict for slot in pair)
    repeats: Counter[int] = Counter()
    chosen = []
    for likeness, nearness, pair in sorted(found, key=lambda each: -each[1]):
        repeats[pair[0]] += not likeness.is_conflict
        if max(rivals[at] for at in pair) < SERIES if likeness.is_conflict else repeats[pair[0]] <= REPEATS:
            chosen.append((likeness, nearness, pair))
    return chosen


def _key(records: Sequence[Record]) -> str:
    """Not of the texts, which a purge could not take out of it."""
    names = sorted((record.id, str(record.metadata.get(EDITED_AT))) for record in records)
    return sha256(ascii(names).encode()).hexdigest()[:32]


def undecided(store: Store, proposals: Sequence[Proposal]) -> list[Proposal]:
    """Those that were not kept, and whose memories are all still there, unedited."""
    with store._sessions.locked() as session:
        kept = notes.kept(session.ledger.db)
    return [each for each in proposals if each.key not in kept and _key(store.get(each.ids)) == each.key]


def keep_all(store: Store, key: str, *, is_kept: bool = True) -> None:
    with store._sessions.locked(to_write=True) as session, session.transaction() as ledger:
        notes.set_kept(ledger.db, key, is_kept=is_kept)


def keep_one(store: Store, proposal: Proposal, kept: str) -> int | None:
    """Deletes the others in one change. Two proposals can share a memory, so `kept` must still be there."""
    with store._sessions.locked(to_write=True) as session:
        records = store.get(proposal.ids)
        if kept not in proposal.ids or _key(records) != proposal.key:
            raise StoreError("These memories have changed since the review, so nothing was deleted.")
        others = [record for record in records if record.id != kept]
        if any(map(pin_of, others)):
            raise StoreError("That would delete a pinned memory. Keep that one, or unpin it first.")
        return session.commit(session.why(REVIEW, f"kept {kept}"), [], [record.id for record in others]).id
