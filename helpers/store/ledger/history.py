"""Reading the history, and planning changes that go back in it. The caller holds the session's lock."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime

from ..errors import StoreError
from ..records import Entry, Record, to_text
from . import notes
from .session import Session

DAY = 86_400
SAMPLE = 20


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One change. `added` and `removed` hold its first `SAMPLE` memories; the counts are complete."""

    id: int
    at: float
    cause: str
    chat: str
    note: str
    added_count: int
    removed_count: int
    undoable: bool
    added: list[Record]
    removed: list[Record]


@dataclass(slots=True)
class Plan:
    """Going back: what returns, what goes, and what is left alone because it was changed again since."""

    note: str
    add: list[Entry] = field(default_factory=list)
    remove: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


def changes(session: Session, limit: int, before: int | None, chat: str | None) -> list[HistoryEntry]:
    ledger = session.ledger
    rows = ledger.db.execute(
        "SELECT id, at, cause, chat, note, added, removed FROM changes"
        " WHERE (?1 IS NULL OR id < ?1) AND (?2 IS NULL OR chat = ?2) ORDER BY id DESC LIMIT ?3",
        (before, chat, limit),
    ).fetchall()

    def sample(column: str, change: int) -> list[Record]:
        return [found.entry.record() for found in ledger.versions(f"v.{column} = ? LIMIT {SAMPLE}", change)]

    return [
        HistoryEntry(
            *(change, at, cause, chat, note, added, removed),
            undoable=change > ledger.state.floor and cause != "purge",
            added=sample("added", change),
            removed=sample("removed", change),
        )
        for change, at, cause, chat, note, added, removed in rows
    ]


def plan_undo(session: Session, change: int) -> Plan:
    row = session.ledger.db.execute("SELECT cause FROM changes WHERE id = ?", (change,)).fetchone()
    if row is None or change <= session.ledger.state.floor:
        raise StoreError(
            f"Change {change} of store '{session.folder.name}' cannot be undone: "
            "there is no such change, or the history does not reach back before it."
        )
    if row[0] == "purge":
        raise StoreError(f"Change {change} is a purge, and what was purged is gone for good.")
    return _reverse(session, [change], f"undo of change {change}")


def plan_undo_chat(session: Session, chat: str) -> Plan:
    """What the chat added goes, and what that had replaced returns. What it only deleted stays gone."""
    rows = session.ledger.db.execute(
        "SELECT id FROM changes WHERE chat = ? AND chat != '' AND id > ? AND cause != 'knowledge'"
        " AND (added OR cause = 'consolidation') ORDER BY id DESC",
        (chat, session.ledger.state.floor),
    ).fetchall()
    if not rows:
        raise StoreError(f"The history of store '{session.folder.name}' holds nothing that this chat added.")
    return _reverse(session, (change for (change,) in rows), f"undo of chat {chat}")


def _reverse(session: Session, newest_first: Iterable[int], note: str) -> Plan:
    wanted: dict[str, Entry | None] = {}
    skipped: dict[str, None] = {}
    for change in newest_first:
        left = {v.entry.id: v.entry for v in session.ledger.versions("v.added = ?", change)}
        found = {v.entry.id: v.entry for v in session.ledger.versions("v.removed = ?", change)}
        staying = _without_past(session, change, change)
        for key in (key for key in left | found if key not in staying):
            now = wanted[key] if key in wanted else session.index.find(key)
            if _content(now) == _content(left.get(key)):
                wanted[key] = found.get(key)
            elif _content(now) != _content(found.get(key)):
                skipped[key] = None
    return _plan(session, wanted, note, list(skipped))


def plan_restore(session: Session, moment: float) -> Plan:
    """Imported knowledge follows its files, not the clock, so it is left as it is."""
    ledger = session.ledger
    (change,) = ledger.db.execute("SELECT max(id) FROM changes WHERE at <= ?", (moment,)).fetchone()
    if change is None:
        (start,) = ledger.db.execute("SELECT min(at) FROM changes").fetchone()
        raise StoreError(f"The history of store '{session.folder.name}' starts at {_spell(start)}.")
    imports = {key for (key,) in ledger.db.execute("SELECT id FROM changes WHERE cause = 'knowledge'")}
    wanted: dict[str, Entry | None] = {}
    staying = _without_past(session, change + 1, ledger.head)
    for version in ledger.versions("v.added > ? AND v.removed IS NULL", change):
        if version.added not in imports and version.entry.id not in staying:
            wanted[version.entry.id] = None
    for version in ledger.versions("v.removed > ?1 AND v.added <= ?1", change):
        if version.removed not in imports:
            wanted[version.entry.id] = version.entry
    return _plan(session, wanted, f"restore to change {change}", [])


def _without_past(session: Session, first: int, last: int) -> set[str]:
    """Release 1.0.0 erased the past of the memories that it masked. Going back leaves those be."""
    rows = session.ledger.db.execute(
        "SELECT v.id FROM changes c JOIN versions v ON v.added = c.id"
        " WHERE c.id BETWEEN ?1 AND ?2 AND c.cause = 'dashboard' AND c.added = c.removed"
        " AND c.removed > (SELECT count(*) FROM versions WHERE removed = c.id)"
        " AND (c.id, v.id) NOT IN (SELECT removed, id FROM versions WHERE removed BETWEEN ?1 AND ?2)",
        (first, last),
    )
    return {to_text(key) for (key,) in rows}


def _plan(session: Session, wanted: dict[str, Entry | None], note: str, skipped: list[str]) -> Plan:
    plan, index = Plan(note, skipped=skipped), session.index
    for key, entry in wanted.items():
        now = index.find(key)
        if _content(now) == _content(entry):
            continue
        if entry is None:
            plan.remove.append(key)
        elif now or not _imported_again(session, entry, wanted):
            plan.add.append(entry)
    return plan


def _imported_again(session: Session, entry: Entry, wanted: dict[str, Entry | None]) -> bool:
    twin = session.index.with_text(entry.text, entry.area)
    stays = twin is not None and session.index.ids[twin] not in wanted
    return stays and entry.record().metadata.get("knowledge_source") is True


def _content(entry: Entry | None) -> tuple[str, str] | None:
    return entry.content if entry else None


def _spell(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def held_after(session: Session, number: int, limit: int) -> list[tuple[int, Record, bool]]:
    """A page of every version still held: its number, its record, and whether it is live."""
    found = session.ledger.versions("v.number > ? ORDER BY v.number LIMIT ?", number, limit)
    return [(version.number, version.entry.record(), version.removed is None) for version in found]


def expire(session: Session) -> None:
    """Forget what was removed before the retention period, but nothing that recovery still needs."""
    ledger, state = session.ledger, session.ledger.state
    cutoff = session.env.now() - session.env.policy().history_retention_days * DAY
    latest = min(state.saved.change, (state.mass_loss or ledger.head + 1) - 1)
    (floor,) = ledger.db.execute(
        "SELECT max(id) FROM changes WHERE at < ? AND id <= ?", (cutoff, latest)
    ).fetchone()
    if floor is None or floor <= state.floor:
        return
    with session.transaction():
        notes.outlive_history(ledger.db, floor)
        old = ledger.db.execute("SELECT number FROM versions WHERE removed <= ?", (floor,)).fetchall()
        ledger.erase(number for (number,) in old)
        ledger.db.execute("DELETE FROM changes WHERE id < ?", (floor,))
        ledger.set_state(floor=floor)
    session.env.count("versions_expired", len(old))
