"""Erasing text from the ledger for good. The caller holds the lock, then writes a checkpoint and scrubs."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from ...core.traces import SPACED_LETTER, Traces
from .. import embedding_cache
from ..details import detail_texts
from ..errors import StoreBusy
from ..records import Entry, Record, to_text
from . import notes
from .session import Session

_TELLING_WORDS = 3
"""A shorter text is inside other memories by chance."""
_IDS_AT_ONCE = 500


class Doomed(NamedTuple):
    """A version that a purge erases."""

    number: int
    id: str
    text: str
    live: bool
    chat: str
    """The chat that it came from, if any."""
    for_metadata: bool = False
    """Its text is not what is purged, so other memories may keep that."""


@dataclass(frozen=True, slots=True)
class Purged:
    ids: list[str]
    """Those that lost a version."""
    texts: frozenset[str]


def select(session: Session, ids: Collection[str], containing: str) -> list[Doomed]:
    """The versions that were named, every other with the same text, and past ones that quote it."""
    rows = session.ledger.db.execute(
        "SELECT number, v.id, CAST(text AS BLOB), v.removed IS NULL, coalesce(c.chat, ''), metadata"
        " FROM versions v LEFT JOIN changes c ON c.id = v.added ORDER BY number"
    )
    held = {
        Doomed(number, to_text(key), to_text(text), bool(live), chat): metadata
        for number, key, text, live, chat, metadata in rows
    }
    found = {one for one in held if containing and containing in one.text}
    whole = {*ids, *(one.id for one in found if one.live)}
    found.update(one for one in held if one.id in whole)
    texts = {one.text.strip() for one in found}
    quoted = Traces((text for text in texts if len(text.split()) >= _TELLING_WORDS), retold=False)

    def in_metadata(one: Doomed, test: Callable[[str], object]) -> bool:
        try:
            return any(map(test, detail_texts(json.loads(held[one]))))
        except ValueError:  # Damage in the history must not stand in the way of a purge.
            return False

    # Metadata is full of hashes and UUIDs, which hold any short code by chance.
    joined = rf"{SPACED_LETTER}|-"
    apart = re.compile(rf"(?<!{joined}){re.escape(containing.strip())}(?!{joined})")
    noted = {one for one in held if containing.strip() and in_metadata(one, apart.search)}
    noted_now = {one.id for one in noted if one.live}
    doomed = []
    for one in held:
        if one.text.strip() in texts or (not one.live and quoted.within(one.text)):
            doomed.append(one)
        elif one in noted or one.id in noted_now or (not one.live and in_metadata(one, quoted.within)):
            doomed.append(one._replace(for_metadata=True))
    return _with_sources(session, doomed)


def _with_sources(session: Session, doomed: list[Doomed]) -> list[Doomed]:
    """A memory's source outlives the change that names it."""
    ids, chats = [*{one.id for one in doomed if not one.chat}], dict[str, str]()
    for at in range(0, len(ids), _IDS_AT_ONCE):
        sources = notes.sources(session.ledger.db, ids[at : at + _IDS_AT_ONCE])
        chats |= {key: source.chat for key, source in sources.items()}
    return [one._replace(chat=one.chat or chats.get(one.id, "")) for one in doomed]


def erase(session: Session, doomed: list[Doomed]) -> set[str]:
    """Returns the texts that are purged."""
    if not doomed:  # Their history may have expired, which frees its pages and does not wipe them.
        session.set_state(scrub=True)
        return set()
    texts = _forget_vectors(session, [one.number for one in doomed])
    texts -= {one.text for one in doomed if one.for_metadata}
    with session.transaction() as ledger:
        ledger.append(session.why("purge"), (), [(one.number, False) for one in doomed if one.live])
        # A memory that lives on takes its erased version's time, or undoing that edit would delete it.
        ledger.db.executemany(
            "UPDATE versions SET added = (SELECT added FROM versions WHERE number = ?1)"
            " WHERE (added, id) = (SELECT removed, id FROM versions WHERE number = ?1)",
            [(one.number,) for one in doomed if not one.live],
        )
        ledger.erase(one.number for one in doomed)
        _note(session, {one.id for one in doomed})
    _settle(session, {one.id for one in doomed})
    return texts


def mask(session: Session, masked: Callable[[Record], Record]) -> set[str]:
    """Past versions are rewritten, not erased, so that going back finds each memory there, masked."""
    changed: dict[int, Entry] = {}
    live = []
    for version in session.ledger.versions("1"):
        if (after := masked(before := version.entry.record())) != before:
            changed[version.number] = Entry.of(after)
            live += [changed[version.number]] if version.removed is None else []
    if not changed:
        return set()
    texts, ids = _forget_vectors(session, changed), {entry.id for entry in changed.values()}
    session.commit(session.why(note="secrets masked"), live)
    with session.transaction() as ledger:
        for number, entry in changed.items():
            ledger.rewrite(number, entry)
        _note(session, ids)
    _settle(session, ids)
    return texts - {entry.text for entry in changed.values()}


def _forget_vectors(session: Session, numbers: Collection[int]) -> set[str]:
    """Comes first, because afterwards nothing could name the cache's files."""
    stored = [*map(session.ledger.stored_text, numbers)]  # An old copy holds a surrogate as it was written.
    texts = {text for raw in stored for text in (to_text(raw), raw.decode("utf-8", "surrogatepass"))}
    embedding_cache.forget_texts(session.env.policy().embedding_cache_dir, texts)
    return texts


def _note(session: Session, ids: set[str]) -> None:
    ledger = session.ledger
    ledger.set_state(scrub=True, purged=ledger.state.purged | dict.fromkeys(ids, ledger.head))


def _settle(session: Session, ids: set[str]) -> None:
    session.unsaved |= session.ledger.state.purged
    session.rebuild_index()
    session.env.count("purged", len(ids))


def scrub(session: Session) -> None:
    """Rewrite the ledger without its free pages, and empty its log."""
    if not session.ledger.state.scrub:
        return
    with session.touching_ledger():
        session.ledger.db.execute("VACUUM")
        folded = session.ledger.fold_log()
    if not folded:
        raise StoreBusy(
            f"Another process is reading store '{session.folder.name}', so the purged text is still in the "
            "ledger's log. It will be erased when that process ends."
        )
    session.set_state(scrub=False)
