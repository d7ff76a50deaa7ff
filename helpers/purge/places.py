"""The places that a purge reaches or names, in order. The page and the command line both run this list."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from ..core.outcomes import PlainError
from ..hindsight.outbox import restore, wipe
from . import holders
from .banks import banks
from .data import Holder, Place, Purge
from .snapshots import snapshots


def retry_queue(purge: Purge) -> list[Holder]:
    purge.site.retry_queue.rewrite(purge.traces.wiped)
    return []


def dropped_facts(purge: Purge) -> list[Holder]:
    purge.site.dropped.remove(purge.traces.within)
    return []


def notifications(purge: Purge) -> list[Holder]:
    purge.site.withdraw_notifications(purge.store.name, purge.ids)
    return []


def outbox(purge: Purge) -> Iterator[Holder]:
    for folder in (purge.site.data_dir, *restore.held(purge.site.data_dir)):
        for bank, document in wipe.purge(folder, purge.traces):
            advice = f"The Hindsight bank {bank} is storing it now. Delete this document there: {document}."
            yield Holder("bank", bank, advice)


WIPED: tuple[Place, ...] = (
    retry_queue,
    dropped_facts,
    notifications,
    outbox,
    snapshots,
)
ELSEWHERE: tuple[Place, ...] = (
    holders.stores,
    holders.chats,
    banks,
    holders.knowledge,
    holders.quarantine,
    holders.files,
)
"""These change nothing, so a dry run has them too. `files` finds whatever the wiping left in our folder."""
PLACES = (*WIPED, holders.memories, *ELSEWHERE)


def sweep(purge: Purge, places: Sequence[Place] = PLACES) -> list[Holder]:
    """Blocks. A place that fails is named, and keeps no other from being reached."""
    found: list[Holder] = []
    for place in places if purge.traces.texts or purge.ids else ():
        try:
            found += place(purge)
        except (OSError, sqlite3.Error, PlainError) as error:
            name = place.__name__.replace("_", " ")
            found.append(Holder("unchecked", name, f"The {name} may still hold it: {error}"))
    return distinct(found)


def distinct(found: Sequence[Holder]) -> list[Holder]:
    """A file keeps the first advice about it, which knows most: an archived store is no copy to delete."""
    named: set[str] = set()
    kept = []
    for holder in found:
        if not (holder.files and named.issuperset(holder.files)):
            kept.append(holder)
        named.update(holder.files)
    return kept


def described(found: Sequence[Holder]) -> dict[str, Any]:
    """For an answer. `copies` has every file that is named."""
    return {"holders": [*map(asdict, found)], "copies": sorted({path for one in found for path in one.files})}
