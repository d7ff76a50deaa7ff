"""Repairing or reading a store that may not be loaded, through a second, short-lived `Store`. All block."""

from contextlib import closing
from dataclasses import replace

from .errors import StoreError
from .faiss_files import outside
from .records import Record
from .repair.health import check_files
from .repair.recovery import NeedsRepair
from .store import Store


def repair(store: Store) -> None:
    """Loading a store repairs it, and asking for a repair stands in for `auto_recover_enabled`."""
    with store.exclusive():
        try:
            store.open()
        except NeedsRepair:
            recovering = replace(store.env, policy=lambda: replace(store.env.policy(), auto_recover=True))
            with closing(Store(store.name, store.path, recovering)) as once:
                once.load()
            store.open()
    store.require_writable()
    store.checkpoint()


def repair_for_stock(store: Store) -> None:
    """Before stock loads the files itself: it would wipe damaged ones, and miss what only the ledger has."""
    with store._sessions.locked_as_is() as loaded:
        if loaded:
            return
        health = check_files(store._sessions.folder)
        if (health.damage or health.behind or health.archived) and not health.newer_format:
            with closing(Store(store.name, store.path, store.env)) as once:
                once.load()


def read(store: Store) -> list[Record]:
    """Every memory, also what stock has saved since the ledger was last written. Changes no file."""
    with store.exclusive():
        records = store.all() if store.is_loaded else _read_files(store)
    return list(records.values())


def _read_files(store: Store) -> dict[str, Record]:
    if store._sessions.folder.archived.exists():
        raise StoreError(f"The store {store.name} is archived. Use it once in a chat to bring it back.")
    with closing(Store(store.name, store.path, store.env, read_only=True)) as reader:
        records, session = dict(reader.all()), reader._sessions.reading()
        session.files = session.folder.fingerprints()
        if theirs := outside.judge(session).theirs:
            if theirs.whole:
                records = {key: record for key, record in records.items() if key in session.unsaved}
            records |= {key: e.record() for key, e in theirs.entries.items() if key not in session.unsaved}
    return records
