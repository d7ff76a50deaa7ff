"""A store's memories a page at a time, each with where it came from and when it was last recalled."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...core.text import well_formed
from ..index import READY, WAITING, Index
from ..ledger import notes
from ..pins import pin_of
from ..records import EDITED_AT, Record
from ..store import Store
from ..words import telling_terms

MOST_ON_A_PAGE = 500
LONGEST_QUERY = 1000
_SOURCES = {
    "tool": "saved by the agent",
    "memorize": "memorized from a chat",
    "consolidation": "consolidated from a chat and earlier memories",
    "dashboard": "added on the page",
    "import": "imported",
    "move": "moved here",
    "knowledge": "read from a knowledge file",
    "outside": "written while the plugin was off, or by another program",
    "recovery": "recovered by a repair",
    "other": "saved through Agent Zero's Memory",
}
_UNRECORDED = "here before the history began"


@dataclass(frozen=True, slots=True)
class Listed:
    """The fields are the keys of the route's and the command's answers."""

    id: str
    text: str
    area: str
    pinned: bool
    saved: str | None
    edited: str | None
    """Both as the metadata has them."""
    source: str
    chat: str
    recalled_at: float | None


@dataclass(frozen=True, slots=True)
class Page:
    memories: list[Listed]
    more: bool
    total: int
    """In the store, whatever was asked."""


def page(store: Store, query: str = "", offset: int = 0, limit: int = 25) -> Page:
    """The last written first. With a query, the best match first."""
    with store.in_use():
        index, end = store._sessions.reading().index, offset + limit
        if query := well_formed(query).strip():
            ids = _matching(store, index, query, end + 1)[offset:]
        else:
            ids = [index.ids[slot] for slot in index.slots_in(READY, WAITING)[::-1][offset : end + 1]]
        return Page(described(store, ids[:limit]), len(ids) > limit, len(index))


def _matching(store: Store, index: Index, query: str, limit: int) -> list[str]:
    """By id, or else by whole words, or else by a part of a text or an id."""
    if index.slot(query) is not None:
        return [query]
    if hits := store.search_words(" ".join(telling_terms(query)) or query, limit):
        return [hit.record.id for hit in hits]
    part, slots = query.casefold(), index.slots_in(READY, WAITING)[::-1].tolist()
    found = (at for at in slots if index.ids[at].startswith(query) or part in index.texts[at].casefold())
    return [index.ids[slot] for slot, _ in zip(found, range(limit), strict=False)]


def described(store: Store, ids: Iterable[str]) -> list[Listed]:
    """Those that are there."""
    with store._sessions.locked() as session:
        index, db = session.index, session.ledger.db
        slots = {key: slot for key in ids if (slot := index.slot(key)) is not None}
        sources, recalled = notes.sources(db, slots), notes.recalled(db, slots)
    return [_listed(index.record(slot), sources.get(key), recalled.get(key)) for key, slot in slots.items()]


def _listed(record: Record, source: notes.Source | None, recalled: float | None) -> Listed:
    metadata = record.metadata
    saved, edited = (str(metadata[key]) if metadata.get(key) else None for key in ("timestamp", EDITED_AT))
    words = _SOURCES.get(source.cause, _UNRECORDED) if source else _UNRECORDED
    if file := knowledge_file(metadata):
        words = f"{_SOURCES['knowledge']}, {file}"
    elif source and source.cause == "move":
        words = f"{words} {source.note}"
    area, chat = str(metadata.get("area") or ""), source.chat if source else ""
    return Listed(record.id, record.text, area, bool(pin_of(record)), saved, edited, words, chat, recalled)


def knowledge_file(metadata: Mapping[str, Any]) -> str:
    """The file that owns the memory, if any. What consolidation makes of one only copies its metadata."""
    is_owned = metadata.get("knowledge_source") and "consolidation_action" not in metadata
    return str(metadata.get("source_file") or "unnamed") if is_owned else ""


def note_recalled(store: Store, times: Mapping[str, float]) -> None:
    """It makes no change in the history. A store that is not loaded, or not ours to write, is left alone."""
    with store._sessions.locked_as_is() as session:
        if session and not (session.refusal or session.ledger_disturbed()):
            live = {key: at for key, at in times.items() if session.index.slot(key) is not None}
            with session.transaction() as ledger:
                notes.note_recalled(ledger.db, live)
