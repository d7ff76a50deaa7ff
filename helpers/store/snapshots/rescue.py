"""Recovery's last resort, for a store whose ledger and checkpoint are both lost."""

from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

from ..errors import StoreError
from ..ledger.session import Session
from . import checks, merge, places
from .destination import Destination, name_of
from .manifest import LedgerCopy


def _copies(session: Session, since: float | None) -> list[tuple[float, Path, LedgerCopy]]:
    """Newest first: when each was taken, its snapshot, and the file."""
    found = []
    for destination in places.known(session.env.policy()):
        with suppress(OSError, StoreError):  # The schedule reports a folder that cannot be read.
            for manifest in destination.snapshots():
                store = manifest.stores.get(session.folder.name)
                if store and store.ledger and store.at >= (since or 0):
                    found.append((store.at, destination.path / name_of(manifest), store.ledger))
                elif not store and not manifest.partial:
                    break  # Older ones hold a store that was deleted, and whose name this one has taken.
    return sorted(found, key=lambda copy: -copy[0])


def rescue(session: Session, *, since: float | None, gone: Collection[str]) -> Path | None:
    """Adds what the newest readable snapshot has and the session lacks, and returns that snapshot.

    `since` is when the store was begun, if known: an earlier snapshot is of another store with its name.
    """
    for _, snapshot, file in _copies(session, since):
        with ExitStack() as stack:
            try:
                path = Destination(snapshot.parent).checked(file)
                copy = stack.enter_context(checks.opened(path, session.folder.name))
                with checks.naming_damage("the ledger"):
                    entries = merge.entries_of(copy)
            except (OSError, StoreError):
                session.env.count("snapshots_unreadable")
                continue
            found = merge.plan(session, copy, entries, gone=gone)
            found.edited = []  # What survived here is newer.
            merge.apply(session, copy, found, "recovery", f"from {snapshot.name}")
            return snapshot
    return None
