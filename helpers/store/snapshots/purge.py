"""Taking purged text out of snapshots. A file is never changed: a new one takes its place."""

import shutil
from collections.abc import Callable
from contextlib import closing
from functools import cache
from pathlib import Path

from ...core.sqlite import connect
from ...core.traces import Traces
from ..errors import Damaged
from ..ledger.database import Ledger, Reason, Version
from ..records import Entry, to_text
from . import checks
from .destination import Destination, name_of
from .manifest import LedgerCopy, OutboxCopy

# Anything shorter in both ways is inside other memories by chance.
_TELLING_WORDS, _TELLING_CHARS = 3, 16


def purge(
    destination: Destination,
    store: str,
    traces: Traces,
    live: Callable[[str], Entry | None],
    wipe_outbox: Callable[[Path], None],
) -> list[Path]:
    """Returns the snapshots that still hold a text. `live` gives a memory as the store has it now."""

    @cache
    def ledger(file: LedgerCopy) -> LedgerCopy:
        try:
            with checks.opened(destination.checked(file), store) as found:
                changes = _changes(found, traces, live)
            if not (changes or traces.in_file(destination.path_of(file))):
                return file
            shutil.copy(destination.path_of(file), aside := destination.aside())
            with checks.naming_damage("the ledger"):
                _rewrite(aside, changes)
            return checks.keep_ledger(destination, aside, store, file.signature)
        except Damaged:
            return file

    @cache
    def outbox(file: OutboxCopy) -> OutboxCopy:
        try:
            shutil.copy(destination.checked(file), aside := destination.aside())
            wipe_outbox(aside)
            return checks.keep_outbox(destination, aside)
        except Damaged:
            return file

    @cache
    def holds(path: Path) -> bool:
        return path.is_file() and traces.in_file(path)

    with destination.writing():
        for manifest in destination.snapshots():
            stores, copy = dict(manifest.stores), manifest.stores.get(store)
            if copy and copy.ledger:
                stores[store] = copy.but(ledger=ledger(copy.ledger))
            purged = manifest.but(stores=stores, outbox=manifest.outbox and outbox(manifest.outbox))
            if purged != manifest:
                destination.publish(purged)
                destination.remove()  # Now, so that it takes room for only one more copy.
        destination.remove()
        return [
            destination.path / name_of(manifest)
            for manifest in destination.snapshots()
            if any(holds(destination.path_of(file)) for file in manifest.files)
        ]


def _changes(
    ledger: Ledger, traces: Traces, live: Callable[[str], Entry | None]
) -> list[tuple[Version, Entry | None]]:
    """Each version that holds a text, with what it becomes. None erases it."""
    whole = {text.strip() for text in traces.texts}
    quoted = Traces(t for t in whole if len(t.split()) >= _TELLING_WORDS or len(t) >= _TELLING_CHARS)
    rows = (
        (number, to_text(text)) for number, text in ledger.db.execute("SELECT number, text FROM versions")
    )
    changes: list[tuple[Version, Entry | None]] = []
    for number in [number for number, text in rows if text.strip() in whole or quoted.within(text)]:
        [version] = ledger.versions("v.number = ?", number)
        entry, now = version.entry, live(version.entry.id)
        if now and now.text == entry.text:
            continue  # The purge has spared it.
        if entry.text.strip() in whole:
            changes.append((version, now))  # A memory that was masked or edited lives on as it is now.
        else:
            changes.append((version, entry._replace(text=quoted.wiped(entry.text))))
    return changes


def _rewrite(path: Path, changes: list[tuple[Version, Entry | None]]) -> None:
    with closing(connect(path, writable=True, setup="PRAGMA locking_mode=EXCLUSIVE")) as db:
        ledger = Ledger(db)
        with ledger.transaction():
            erased = [version for version, entry in changes if entry is None]
            if ended := [(version.number, False) for version in erased if version.removed is None]:
                ledger.append(Reason(ledger.last_change[0], "purge"), (), ended)
            ledger.erase(version.number for version in erased)
            for version, entry in changes:
                if entry:
                    ledger.rewrite(version.number, entry)
        db.execute("VACUUM")
