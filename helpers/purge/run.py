"""A whole purge or masking: the store first, then every other place."""

from collections.abc import Collection, Mapping
from functools import partial

from ..core.traces import Traces
from ..store import secret_scan
from ..store.secret_scan import Finding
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
    purged, named = store.purge(ids, containing=containing), set(ids)
    whole = {version.id for version in doomed if version.live or version.id in named}
    # What was typed is searched for too: quarantine can hold what the ledger no longer knows.
    traces = Traces([*purged.texts, containing])
    found = places.sweep(Purge(traces, store, site, whole, chats={version.chat for version in doomed}))
    unknown = Purge(Traces(named.difference(purged.ids)), store, site)
    return purged.ids, places.distinct([*found, *places.sweep(unknown, [holders.quarantine])])


def mask(
    store: Store,
    site: Site,
    secrets: Mapping[str, str],
    only: Collection[str] | None = None,
    spared: Collection[str] = (),
) -> tuple[list[Finding], list[Holder]]:
    """Blocks. Returns the versions that were masked, and what still holds one of their secrets."""
    findings, texts = secret_scan.clean(store, secrets, only, spared)
    ids, masked = {found.masked.id for found in findings}, partial(secret_scan.masked, secrets=secrets)
    traces = Traces(texts, parts=secret_scan.values_in(texts, secrets))
    return findings, places.sweep(Purge(traces, store, site, ids, masked))
