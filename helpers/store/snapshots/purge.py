"""Taking purged text out of snapshots. A file is never changed: a new one takes its place."""

import shutil
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ...core.sqlite import connect
from ...core.traces import Traces
from ..errors import Damaged
from ..ledger.database import Ledger, Reason, Version
from ..records import Entry, Record, to_text
from . import checks
from .destination import Destination, name_of
from .manifest import LedgerCopy, OutboxCopy

# Anything shorter in both ways is inside other memories by chance.
_TELLING_WORDS, _TELLING_CHARS = 3, 16


@dataclass(frozen=True, slots=True)
class Erasure:
    traces: Traces
    ids: Collection[str]
    becomes: Callable[[Record], Record | None]
    """What is left of each version of `ids`."""
    live: Callable[[str], Entry | None]
    """Gives a memory as the store has it now."""


def purge(
    destination: Destination, store: str, erasure: Erasure, wipe_outbox: Callable[[Path], None]
) -> dict[Path, list[Path]]:
    """Returns the snapshots that still hold a text, each with its files that do."""
    traces = erasure.traces

    @cache
    def ledger(file: LedgerCopy) -> LedgerCopy:
        try:
            with checks.opened(destination.checked(file), store) as found:
                changes = _changes(found, erasure)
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
        return {
            destination.path / name_of(manifest): held
            for manifest in destination.snapshots()
            if (held := [*filter(holds, map(destination.path_of, manifest.files))])
        }


def _changes(ledger: Ledger, erasure: Erasure) -> list[tuple[Version, Entry | None]]:
    """Each version that has to change, with what it becomes. None erases it."""
    whole = {text.strip() for text in erasure.traces.texts}
    telling = (t for t in whole if len(t.split()) >= _TELLING_WORDS or len(t) >= _TELLING_CHARS)
    quoted = Traces(telling, retold=False)

    def is_meant(key: str, text: str) -> bool:
        return key in erasure.ids or text.strip() in whole or quoted.within(text)

    def becomes(entry: Entry) -> Entry | None:
        if entry.id in erasure.ids:
            left = erasure.becomes(entry.record())
            return Entry.of(left) if left else None
        if (now := erasure.live(entry.id)) and now.text == entry.text:
            return entry  # The purge has spared it.
        # A memory that was edited lives on as it is now.
        return now if entry.text.strip() in whole else entry._replace(text=quoted.wiped(entry.text))

    rows = ledger.db.execute("SELECT number, id, text FROM versions")
    numbers = [number for number, key, text in rows if is_meant(to_text(key), to_text(text))]
    versions = (version for number in numbers for version in ledger.versions("v.number = ?", number))
    changes = ((version, becomes(version.entry)) for version in versions)
    return [(old, new) for old, new in changes if not new or new.content != old.entry.content]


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
