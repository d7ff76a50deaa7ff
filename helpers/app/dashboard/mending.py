"""The work behind the buttons that mend a store or try a backend again."""

from dataclasses import replace
from typing import Any

from ...core.origin import caused_by
from ...core.outcomes import PlainError, Unavailable
from ...host import a0
from ...host.stores import StoresArea, settings
from ...host.stores.actions import SHOWN
from ...native.stores.handle import Handle
from ...store.repair.recovery import NeedsRepair
from ...store.store import Store


def store_named(stores: StoresArea, name: object) -> Store:
    """Blocks. A name is looked up, never joined to a path."""
    if not stores.serving:
        raise PlainError("The ledger is off. Switch on the plugin and ledger_enabled first.")
    store = stores.stores.on_disk().get(name) if isinstance(name, str) else None
    if store is None:
        raise PlainError(f"There is no memory store named {name!r:.100}. `stats` lists them.")
    return store


def check_stores(stores: StoresArea) -> None:
    """Blocks. The background survey comes round only every few minutes."""
    if stores.serving:
        stores.survey.check(settings.limits(stores.runtime.settings()))


def repair(stores: StoresArea, name: str) -> str:
    """Blocks. Loading a store repairs it, and asking for a repair stands in for `auto_recover_enabled`."""
    store = store_named(stores, name)
    with store.residence.writing:
        try:
            store.open()
        except NeedsRepair:
            recovering = replace(store.env, policy=lambda: replace(store.env.policy(), auto_recover=True))
            once = Store(store.name, store.residence.folder.path, recovering)
            once.open()
            once.close()
            store.open()
    if refusal := store.residence.reading().refusal:
        raise PlainError(str(refusal))
    store.checkpoint()
    check_stores(stores)
    # Each load that the damage refused has counted against its breaker.
    if name not in (pipeline := stores.runtime.memory).holds.scopes:
        pipeline.reset(name)
    return f"The store {name} is sound. Memories in it: {len(store):,}."


def held(stores: StoresArea, name: str, ids: set[str]) -> dict[str, Any]:
    """Blocks. What a purge of `ids` would erase: the texts in use, and those that only the history holds."""
    found = [
        (record, live) for record, live in store_named(stores, name).everything_held() if record.id in ids
    ]
    now = [record.text for record, live in found if live]
    earlier = sorted({record.text for record, _ in found}.difference(now))
    return {
        "live": {"count": len(now), "texts": now[:SHOWN]},
        "earlier": {"count": len(earlier), "texts": earlier[:SHOWN]},
        "unknown": sorted(ids - {record.id for record, _ in found}),
    }


async def retry(backend: str, scope: str) -> str:
    """After a reset: ask the embedder at once, so that a fault that persists is reported again."""
    handle = a0.memory().Memory.index.get(scope) if backend == "memory" else None
    if not isinstance(handle, Handle):
        return "The breaker is closed. The next call will show whether the fault is gone."
    try:
        with caused_by("tool"):  # Somebody waits for this, so it gets a turn's deadline.
            await handle.embed_query("Is the embedder answering?")
    except Unavailable as error:
        raise PlainError(f"The embedder still does not answer: {error}") from None
    return "The embedder answers again."
