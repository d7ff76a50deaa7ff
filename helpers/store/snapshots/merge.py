"""Bringing a snapshot's memories and history into a loaded store. The caller holds the session's lock."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ..ledger import notes
from ..ledger.database import Ledger
from ..ledger.session import Session
from ..ledger.state import Space
from ..records import Entry
from .manifest import IMPORTED


@dataclass(slots=True)
class Merge:
    """Nothing is removed: what the store has gained since the snapshot stays."""

    space: Space
    missing: list[Entry] = field(default_factory=list)
    edited: list[Entry] = field(default_factory=list)
    # The store's ledger was begun anew, so it has none of the snapshot's history.
    history_lost: bool = False


def entries_of(copy: Ledger) -> list[Entry]:
    """Raises Damaged unless every memory matches its checksum, those of the history too."""
    copy.check_history(after=0)
    return [Entry(*fields) for batch in copy.live() for _, *fields in zip(*batch, strict=True)]


def plan(session: Session, copy: Ledger, entries: list[Entry], *, gone: Collection[str] = ()) -> Merge:
    """`gone` are ids that must not come back."""
    index, ledger = session.index, session.ledger
    merge = Merge(copy.state.space, history_lost=_lacks_history(ledger, copy))
    for entry in entries:
        if entry.id in gone or entry.id in ledger.state.purged:
            continue
        if now := index.find(entry.id):
            merge.edited += [entry] * (now.content != entry.content)
        elif not _imported_again(session, entry):
            merge.missing.append(entry)
    return merge


def _lacks_history(ledger: Ledger, copy: Ledger) -> bool:
    """Not by which is older: a new Agent Zero may have been started while the old one still worked."""
    if copy.head == 1 or not ledger.db.execute("SELECT 1 FROM changes WHERE id = 1").fetchone():
        return False  # There is none to bring, or ours has begun to expire and nothing can go before it.
    began, cause = copy.db.execute("SELECT at, cause FROM changes ORDER BY id LIMIT 1").fetchone()
    shared = "SELECT 1 FROM changes WHERE (at = ? AND cause = ?) OR note = ?"
    return not ledger.db.execute(shared, (began, cause, _note_of_loss(began))).fetchone()


def _note_of_loss(began: float) -> str:
    """It keeps the time by which the new ledger's own snapshots are known, should its changes be redated."""
    return f"the ledger was lost, and this one begun at {datetime.fromtimestamp(began, UTC).isoformat()}"


def _imported_again(session: Session, entry: Entry) -> bool:
    return IMPORTED in entry.metadata and session.index.with_text(entry.text, entry.area) is not None


def apply(session: Session, copy: Ledger, merge: Merge, cause: str, note: str) -> int | None:
    """Returns the one change that undoes it."""
    if merge.history_lost:
        _prepend_history(session, copy)
    entries, ours, theirs = merge.missing + merge.edited, session.view.space, merge.space
    if entries and theirs.dimension and not session.index.ready:
        session.clear_target(target=None)
        session.cut_over(theirs)
    elif (ours.model, ours.dimension) != (theirs.model, theirs.dimension):
        entries = [entry._replace(vector=None) for entry in entries]
    elif entries and not theirs.checked:
        session.set_state(space=ours.but(checked=False))
    return session.commit(session.why(cause, note), entries).id


def _prepend_history(session: Session, copy: Ledger) -> None:
    """The snapshot's changes, then one that loses all its memories, then the store's own.

    No live memory changes. The earlier versions come without vectors, and an undo embeds them again.
    """
    loss, ended = copy.head + 1, copy.last_change[0]
    with session.transaction() as ledger:
        db, state = ledger.db, ledger.state
        (began,) = db.execute("SELECT at FROM changes WHERE id = 1").fetchone()
        (offset,) = db.execute("SELECT coalesce(max(number), 0) FROM versions").fetchone()
        db.execute("UPDATE changes SET id = -id")  # In one step, the new ids would meet the old.
        # Expiry and restoring to a time need times in order, also if both ledgers were in use at once.
        db.execute("UPDATE changes SET id = ? - id, at = max(at, ?)", (loss, ended))
        db.execute("UPDATE versions SET added = added + ?1, removed = removed + ?1", (loss,))
        lost = (loss, max(began, ended), "recovery", "", _note_of_loss(began), 0, copy.total, 0)
        changes = [*copy.db.execute("SELECT * FROM changes"), lost]
        db.executemany("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?, ?)", changes)
        versions = copy.db.execute(
            "SELECT number + ?, added, coalesce(removed, ?), coalesce(replaced, 0), crc, id, area, metadata,"
            " text FROM versions",
            (offset, loss),
        )
        db.executemany("INSERT INTO versions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", versions)
        notes.take_from(copy.db, db)
        ledger.head, ledger._last_at = ledger.head + loss, max(ledger._last_at, ended)
        ledger.set_state(
            floor=copy.state.floor,
            saved=state.saved.but(change=state.saved.change + loss),
            staged=state.staged and state.staged.but(change=state.staged.change + loss),
            mass_losses=tuple(change + loss for change in state.mass_losses),
            purged={key: change + loss for key, change in state.purged.items()},
        )
    session.unsaved = {key: change + loss for key, change in session.unsaved.items()}
