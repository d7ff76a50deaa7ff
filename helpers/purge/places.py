"""The places that a purge reaches or names, in order. The page and the command line both run this list."""

import sqlite3
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ..core.outcomes import PlainError
from ..hindsight.outbox import wipe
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


def outbox(purge: Purge) -> list[Holder]:
    wipe.purge(purge.site.data_dir, purge.traces)
    return []


WIPED: tuple[Place, ...] = (
    retry_queue,
    dropped_facts,
    outbox,
    snapshots,
)
ELSEWHERE: tuple[Place, ...] = (
    holders.stores,
    holders.chats,
    banks,
    holders.files,
)
"""These change nothing, so a dry run has them too. `files` finds whatever the wiping left in our folder."""
PLACES = (*WIPED, holders.memories, *ELSEWHERE)


def sweep(purge: Purge, places: Sequence[Place] = PLACES) -> list[Holder]:
    """Blocks. A place that fails is named, and keeps no other from being reached."""
    found: list[Holder] = []
    for place in places if purge.traces.texts else ():
        try:
            found += place(purge)
        except (OSError, sqlite3.Error, PlainError) as error:
            name = place.__name__.replace("_", " ")
            found.append(Holder("unchecked", name, f"The {name} may still hold it: {error}"))
    return found


def described(found: Sequence[Holder]) -> dict[str, Any]:
    """For an answer. `copies` has every file that is named."""
    return {"holders": [*map(asdict, found)], "copies": sorted({path for one in found for path in one.files})}
