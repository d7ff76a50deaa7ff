"""The work behind the buttons that mend or purge a store."""

from typing import Any

from ...core.events import Recovered
from ...host.stores import StoresArea
from ...host.stores.actions import SHOWN
from ...host.stores.loader import is_load_fault
from ...store import unloaded


def repair(stores: StoresArea, name: str) -> str:
    """Blocks."""
    store = stores.find(name)
    unloaded.repair(store)
    stores.check_health()
    # Each load that the damage refused has counted against its breaker. The embedder's faults stay.
    if is_load_fault(stores.runtime.memory.faults.get(name)):
        stores.runtime.memory.forget(name)
    stores.runtime.events.emit(Recovered("store_write", name))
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
