"""A whole purge: the store first, then every other place."""

from collections.abc import Collection

from ..core.traces import Traces
from ..store.store import Store
from . import holders, places
from .data import Holder, Purge, Site


def purge(
    store: Store, site: Site, ids: Collection[str], containing: str = ""
) -> tuple[list[str], list[Holder]]:
    """Blocks. Returns the ids that lost a version, and what still holds one of their texts."""
    # Before the erasure, so that no job's write falls between the two.
    if doomed := store.to_purge(ids, containing):
        site.forgotten.note(store.name, {(version.id, version.text) for version in doomed})
    purged = store.purge(ids, containing=containing)
    # What was typed is searched for too: quarantine can hold what the ledger no longer knows.
    found = places.sweep(Purge(Traces([*purged.texts, containing]), store, site))
    named = {path for holder in found for path in holder.files}
    return purged.ids, [
        *found,
        *(holders.copy(str(path)) for path in purged.copies if str(path) not in named),
    ]
