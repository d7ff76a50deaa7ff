"""The host's own FAISS objects. Jobs may still hold one, and save it, after the ledger has taken over."""

import sys
from traceback import walk_stack
from typing import Any

from ...store.faiss_files import stock_files, stock_pickle
from ...store.folder import INDEX, PICKLE, stamp
from ...store.store import Store
from .. import a0
from .documents import as_records
from .places import path_of

# On such an object: by id, its documents that the store has too.
_SAVED = "_memory_hardening_taken_in"


def stock_is_busy() -> bool:
    """Whether a thread is in stock's save or load. One that began before our patches passes no lock."""
    host = a0.memory().__name__
    return any(
        name == "_save_db_file" or (name == "initialize" and frame.f_globals.get("__name__") == host)
        for innermost in sys._current_frames().values()
        for frame, _ in walk_stack(innermost)
        for name in [frame.f_code.co_name]
    )


def note_as_saved(db: Any) -> None:
    setattr(db, _SAVED, dict(db.get_all_docs()))


def note_unsaved(db: Any, subdir: str) -> None:
    """Stock changes RAM and saves later, and a takeover can fall between. The files must be its own."""
    path, held = path_of(subdir), getattr(db, _SAVED)
    if stamp(path / INDEX) and stock_files.count_vectors(path / INDEX) != len(held):
        pickled = stock_pickle.read(path / PICKLE)
        if not pickled.faults:
            setattr(db, _SAVED, {key: held.get(key) for key in pickled.entries})


def take_in(db: Any, store: Store) -> None:
    """In place of its save, which would erase newer memories: only what it has changed."""
    docs, before = dict(db.get_all_docs()), getattr(db, _SAVED, None)
    if before is None:
        store.commit(store.unknown(as_records(list(docs.values()), list(docs))))
    else:
        new = {key: doc for key, doc in docs.items() if before.get(key) is not doc}
        store.commit(as_records(list(new.values()), list(new)), [key for key in before if key not in docs])
    setattr(db, _SAVED, docs)
