"""Writing the host's own files from the index, while writers go on."""

import uuid
from itertools import chain
from pathlib import Path

import numpy as np

from ...core.events import Problem
from ..folder import CHECKSUM, INDEX, MODEL, PICKLE, sync, temporary, write_synced
from ..index import DEAD, READY
from ..ledger.session import Session
from ..ledger.state import Saved
from . import stock_files, stock_pickle

# Copying holds the interpreter, so it goes in small pieces.
_ROWS_AT_ONCE = 1024


def is_behind(session: Session) -> bool:
    state, index = session.ledger.state, session.index
    saved, space = state.saved, state.space
    rows = index.ready + len(session.refused_slots())
    now = (session.ledger.head, space.generation, rows, space.model, True, None)
    had = (saved.change, saved.generation, saved.vectors, saved.model, saved.sound, state.staged)
    return not session.refusal and now != had


def write(session: Session) -> None:
    """Call it without holding the write lock, which it takes only for moments."""
    with session.checkpointing():
        with session.locked():
            if not is_behind(session):
                return
            index, space, change = session.index, session.view.space, session.ledger.head
            (states, _), last = index.view(), session.ledger.last_change
            # Stock could not embed these either, and would fail at every load. They get rows of zeros.
            refused = session.refused_slots()
        live, ready = np.flatnonzero(states != DEAD), np.flatnonzero(states == READY)
        # A newer host migrates no pickle in which a memory lacks a row, so those that wait get zeros too.
        settled, indexed = len(ready) + len(refused), ready.tolist() + np.setdiff1d(live, ready).tolist()
        session.folder.scratch.mkdir(exist_ok=True)
        with temporary(session.folder.scratch / uuid.uuid4().hex) as aside:
            vectors = (
                index.as_given(ready[start : start + _ROWS_AT_ONCE])
                for start in range(0, len(ready), _ROWS_AT_ONCE)
            )
            zeros = [bytes(4 * (space.dimension or 1))] * (len(live) - len(ready))
            indexed_ids = (index.ids[at] for at in indexed)
            pickled = stock_pickle.chunks(map(index.entry, live.tolist()), indexed_ids, last)
            files = {
                INDEX: write_synced(
                    aside / INDEX,
                    stock_files.index_chunks(space.dimension, len(indexed), chain(vectors, zeros)),
                ),
                PICKLE: write_synced(aside / PICKLE, pickled),
            }
            if session.env.policy().write_checksum:
                files[CHECKSUM] = write_synced(aside / CHECKSUM, [files[INDEX].encode()])
            # Without this file, stock embeds every document again, so it also finds those that wait.
            if space.model and space.dimension and settled == len(live):
                files[MODEL] = write_synced(aside / MODEL, [stock_files.model_file(space.model)])
            saved = Saved(
                change=change,
                generation=space.generation,
                vectors=settled,
                model=space.model,
                files=files,
                at=session.env.now(),
                sound=True,
            )
            _install(session, aside, saved)
    session.env.count("checkpoints")


def _install(session: Session, aside: Path, saved: Saved) -> None:
    with session.locked():
        session.set_state(saved=session.ledger.state.saved.but(files=dict(session.files)), staged=saved)
    with session.replacing_files():
        _move_into_place(session, aside, saved.files)
    with session.locked():
        purged = {key: change for key, change in session.ledger.state.purged.items() if change > saved.change}
        session.set_state(saved=saved, staged=None, purged=purged)
        session.unsaved = {key: change for key, change in session.unsaved.items() if change > saved.change}
        with session.touching_ledger():
            session.ledger.db.execute("PRAGMA wal_checkpoint(PASSIVE)")


def _move_into_place(session: Session, aside: Path, files: dict[str, str]) -> None:
    """Stock can load the folder after any of these steps.

    With no checksum it wipes nothing, and with no model file it embeds the pickle's documents again
    instead of pairing them with the wrong vectors.
    """
    path = session.folder.path
    for name in (MODEL, CHECKSUM):
        (path / name).unlink(missing_ok=True)
        session.files.pop(name, None)
    pair = (INDEX, PICKLE) if PICKLE in session.files else (PICKLE, INDEX)
    for names in (pair, (CHECKSUM, MODEL)):
        sync(path)
        for name in names:
            if name in files:
                (aside / name).replace(path / name)
                session.files[name] = files[name]
    if not (sync(path) or session.env.told_unsynced.is_set()):
        session.env.told_unsynced.set()
        message = (
            "The disk under memory cannot sync a folder. No kill loses anything. After a power cut, "
            "a new store or Agent Zero's own files may be older than they were; the plugin mends those that "
            "have a ledger. Keep backups on another disk."
        )
        title = "This disk is less safe against power cuts"
        session.env.events.emit(Problem("disk_unsynced", "", title, message, "info", passing=True))
