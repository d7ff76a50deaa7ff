"""A purge's way through every folder that has been given snapshots."""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from ..hindsight.database import FILE_NAME
from ..hindsight.outbox import wipe
from ..store.errors import StoreError
from ..store.folder import temporary
from ..store.records import Entry
from ..store.snapshots import places
from ..store.snapshots.purge import Erasure
from ..store.snapshots.purge import purge as purge_folder
from .data import Holder, Purge


def snapshots(purge: Purge) -> Iterator[Holder]:
    store, policy = purge.store, purge.store.env.policy()

    def live(key: str) -> Entry | None:
        return next(map(Entry.of, store.get([key])), None)

    def wipe_outbox(copy: Path) -> None:
        with temporary(copy.with_suffix(".outbox")) as folder:
            named = copy.replace(folder / FILE_NAME)
            wipe.purge(folder, purge.traces)
            named.replace(copy)

    erasure = Erasure(purge.traces, purge.ids, purge.becomes, live)
    for destination in places.known(policy):
        name = str(destination.path)
        try:
            if places.is_away(policy, destination.path):
                raise StoreError("the folder is not there now")
            if destination.data.is_dir():
                for path, held in purge_folder(destination, store.name, erasure, wipe_outbox).items():
                    advice = f"This snapshot still holds it, in another memory, store or file: {path}"
                    yield Holder("file", str(path), advice, [*map(str, (path, *held))])
        except (OSError, sqlite3.Error, StoreError) as error:
            advice = f"The snapshots in {name} may still hold it, so purge its text again later: {error}"
            yield Holder("unchecked", name, advice)
