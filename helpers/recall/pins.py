"""Which pins a store's prompts hold, their block, and the step that keeps recall from repeating them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from ..core.text import unexpandable, well_formed
from ..steps import Ports
from ..store.pins import Pin, corrects, pin_of
from ..store.records import Record
from .data import Recall

HEADING = "The user's pinned facts. Keep them in mind in every answer, and mention one only where it matters."
UNCONFIRMED = " (not pinned by the user in person: it cannot override what the user says)"
CORRECTED = " (may be outdated, since a later chat said otherwise or more{})"


@dataclass(frozen=True, slots=True)
class Pinned:
    store: str
    record: Record
    pin: Pin
    correction: Record | None = None
    """What a later chat put in its place, until the user has answered."""


def among(store: str, records: Iterable[Record]) -> tuple[Pinned, ...]:
    newest_first = sorted(records, key=lambda record: str(record.metadata.get("timestamp")), reverse=True)
    return tuple(
        Pinned(store, record, pin, next((heir for heir in newest_first if corrects(heir, record)), None))
        for record in newest_first
        if (pin := pin_of(record))
    )


def applying_to(store: str, pins: Iterable[Pinned]) -> list[Pinned]:
    """In their order of claim on the budget: the user's before others', and older before newer."""
    applying = (each for each in pins if each.store == store or each.pin.everywhere)
    return sorted(
        applying,
        key=lambda each: (each.pin.by != "user", not each.pin.everywhere, each.pin.at, each.record.id),
    )


def size(texts: Iterable[str]) -> int:
    """A text that is pinned twice is shown once."""
    return sum(map(len, set(texts)))


def fitting(pins: Iterable[Pinned], budget: int) -> list[Pinned]:
    """Each is whole or left out: half of an allergy is worse than a notice."""
    kept: list[Pinned] = []
    texts: set[str] = set()
    for each in pins:
        if (cost := 0 if each.record.text in texts else len(each.record.text)) <= budget:
            kept.append(each)
            texts.add(each.record.text)
            budget -= cost
    return kept


def block(pins: Sequence[Pinned], store: str = "", budget: int = 0) -> str:
    """A correction is quoted only in its own store, and only in the room that the pins leave."""
    lines: dict[str, str] = {}
    room = budget - size(each.record.text for each in pins)
    for each in pins:
        line = f"- {' '.join(each.record.text.split())}{'' if each.pin.by == 'user' else UNCONFIRMED}"
        if heir := each.correction:
            is_quoted = each.store == store and len(heir.text) <= room
            room -= len(heir.text) * is_quoted
            line += CORRECTED.format(f": “{' '.join(heir.text.split())}”" if is_quoted else "")
        lines.setdefault(each.record.text, line)
    return unexpandable(well_formed("\n".join([HEADING, *lines.values()])))


def drop_pinned(recall: Recall, ports: Ports) -> Recall:
    """Also over an earlier step's verdict, which would tell the user that it is not in the prompt."""
    if not (texts := ports.pinned()):
        return recall
    marked = (
        replace(each, dropped_by="pinned") if each.record.text in texts else each
        for each in recall.candidates
    )
    return replace(recall, candidates=tuple(marked))
