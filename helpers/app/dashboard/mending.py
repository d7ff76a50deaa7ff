"""The work behind the buttons that mend a store or try a backend again."""

from typing import Any

from ...core.origin import caused_by
from ...core.outcomes import PlainError, Unavailable
from ...host import a0
from ...host.stores import StoresArea
from ...host.stores.actions import SHOWN
from ...host.stores.handle import Handle
from ...store import unloaded


def repair(stores: StoresArea, name: str) -> str:
    """Blocks."""
    store = stores.find(name)
    unloaded.repair(store)
    stores.check_health()
    # Each load that the damage refused has counted against its breaker.
    if name not in (chain := stores.runtime.memory).holds.scopes:
        chain.reset(name)
    return f"The store {name} is sound. Memories in it: {len(store):,}."


def held(stores: StoresArea, name: str, ids: set[str]) -> dict[str, Any]:
    """Blocks. What a purge of `ids` would erase: the texts in use, and those that only the history holds."""
    found = stores.find(name).to_purge(ids)
    now = [version.text for version in found if version.live]
    earlier = sorted({version.text for version in found}.difference(now))
    return {
        "live": {"count": len(now), "texts": now[:SHOWN]},
        "earlier": {"count": len(earlier), "texts": earlier[:SHOWN]},
        "unknown": sorted(ids - {version.id for version in found}),
    }


async def retry(backend: str, scope: str) -> str:
    """After a reset: ask the embedder at once, so that a fault that persists is reported again."""
    handle = a0.memory_class().index.get(scope) if backend == "memory" else None
    if not isinstance(handle, Handle):
        return "The breaker is closed. The next call will show whether the fault is gone."
    try:
        with caused_by("tool"):  # Somebody waits for this, so it gets a turn's deadline.
            await handle.embed_query("Is the embedder answering?")
    except Unavailable as error:
        raise PlainError(f"The embedder still does not answer: {error}") from None
    return "The embedder answers again."
