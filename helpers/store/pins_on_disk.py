"""Reading the pins of a store without loading it, which can take long and need its model."""

import sqlite3
from contextlib import closing, suppress
from hashlib import sha256

from . import unloaded
from .errors import Damaged
from .folder import HOSTS_DATABASE, PICKLE, Folder, Stamp, stamp
from .ledger.database import Ledger
from .pins import PIN, PIN_IN_JSON
from .records import Record
from .repair import archive
from .store import Store


def stamps(store: Store) -> tuple[Stamp, ...]:
    """While these stay the same, so does what `read` gives."""
    folder = store._sessions.folder
    return (
        stamp(folder.path / PICKLE),
        stamp(folder.ledger),
        stamp(folder.wal),
        stamp(folder.path / HOSTS_DATABASE),
    )


def read(store: Store) -> list[Record]:
    """The memories that may hold a pin. Blocks, and changes no file."""
    with store.exclusive():
        if (loaded := store.with_pins) is not None:
            return loaded
        folder = store._sessions.folder
        if stamp(folder.archived) and (place := archive.locate(folder, store.env)):
            folder = Folder(store.name, place)
        pickled = (folder.path / PICKLE).read_bytes() if stamp(folder.path / PICKLE) else b""
        found, checkpoints = _in_ledger(folder)
        if sha256(pickled).hexdigest() in checkpoints or not (found or PIN.encode() in pickled):
            return found
        # Stock has written since, and only the whole of both tells what stands.
        return [record for record in unloaded.read(store) if PIN in record.metadata]


def _in_ledger(folder: Folder) -> tuple[list[Record], list[str | None]]:
    """With the fingerprints of the pickles that the ledger knows as its own."""
    with suppress(FileNotFoundError, Damaged, sqlite3.Error):  # The next load mends and reports damage.
        ledger = Ledger.open(folder.ledger, folder.name, writable=False, thorough=False)
        with closing(ledger.db):
            versions = ledger.versions("v.removed IS NULL AND instr(v.metadata, ?)", PIN_IN_JSON.encode())
            ours = filter(None, (ledger.state.saved, ledger.state.staged))
            return [one.entry.record() for one in versions], [saved.files.get(PICKLE) for saved in ours]
    return [], []
