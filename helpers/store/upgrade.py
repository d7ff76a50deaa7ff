"""What a store owes to a newer Agent Zero, which reads `index.pkl` once and then keeps its own SQLite file.

The ledger and the checkpoint stay behind as they were at the upgrade. Everything here blocks.
"""

import json
from contextlib import closing
from dataclasses import dataclass, field

from ..core.sqlite import connect
from .errors import plain_errors
from .faiss_files import knowledge, stock_pickle
from .folder import HOSTS_DATABASE, MODEL, PICKLE, Folder, stamp
from .ledger.session import Session
from .pins import PIN_IN_JSON
from .records import Entry, Model, Record
from .repair import archive
from .repair.health import check_files
from .store import Store


@dataclass(frozen=True, slots=True)
class Owed:
    entries: list[Entry] = field(default_factory=list)
    model: Model | None = None
    """Where their vectors come from, if that is certain."""
    deleted: list[str] = field(default_factory=list)
    migrated: dict[str, Entry] = field(default_factory=dict)
    """What the host found in the pickle."""


def is_migrated(store: Store) -> bool:
    """A migration that failed leaves an empty file."""
    return bool((stamp(store.path / HOSTS_DATABASE) or (0, 0))[1])


def is_pending(store: Store) -> bool:
    """Whether the host may lack something that only this plugin's files have."""
    folder = store._sessions.folder
    is_ours = stamp(folder.ledger) or stamp(folder.archived)
    return bool(is_ours) and not (stamp(folder.upgraded) and is_migrated(store))


def is_ready(store: Store) -> bool:
    """Whether the host could migrate all of it without us."""
    with store._sessions.locked_as_is():
        health = check_files(store._sessions.folder)
    return not (health.archived or health.behind or health.damage) and bool(stamp(store.path / MODEL))


def before_migration(store: Store) -> Owed:
    """Write a checkpoint that has everything, in a form that the host accepts."""
    with store.exclusive(), closing(Store(store.name, store.path, store.env)) as once:
        once.require_writable()
        with once._sessions.locked() as session:
            session.set_state(saved=session.ledger.state.saved.but(sound=False))
            return Owed(session.carry(None)[0], _model_of(session))


def after_migration(store: Store) -> Owed:
    """What the pickle lacked: an archived store, or the changes after the last checkpoint."""
    folder = store._sessions.folder
    with store.exclusive(), plain_errors(store.name):
        place = archive.locate(folder, store.env) if stamp(folder.archived) else None
        with closing(Store(store.name, place or store.path, store.env, read_only=True)) as reader:
            session = reader._sessions.reading()
            entries, deleted = session.carry(None if place else list(session.unsaved))
        if place:  # The host has imported its knowledge files anew.
            manifest = knowledge.read(Folder(store.name, place)) or {}
            imported = {key for file in manifest.values() for key in file.get("ids", ())}
            entries = [entry for entry in entries if entry.id not in imported]
        pickle = folder.path / PICKLE
        migrated = stock_pickle.read(pickle).entries if (entries or deleted) and stamp(pickle) else {}
    return Owed(entries, _model_of(session), deleted, migrated)


def mark_done(store: Store) -> None:
    with plain_errors(store.name):
        store._sessions.folder.upgraded.touch()


def with_pins(store: Store) -> list[Record]:
    """Those of the host's own file that may hold a pin."""
    with plain_errors(store.name), closing(connect(store.path / HOSTS_DATABASE, writable=False)) as db:
        rows = db.execute("SELECT id, text, metadata FROM docs WHERE instr(metadata, ?)", (PIN_IN_JSON,))
        return [Record(key, text, json.loads(metadata)) for key, text, metadata in rows]


def _model_of(session: Session) -> Model | None:
    space = session.view.space
    return space.model if space.checked else None
