"""The stores' sections of `stats`. Nothing here touches the disk or waits for a store's lock."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

from ...store.repair.health import FileHealth
from ...store.status import Status
from ...store.store import Store


def sections(
    stores: list[Store], health: Mapping[str, FileHealth], lag: Callable[[Store], float]
) -> dict[str, Any]:
    statuses = {name: _unloaded(found) for name, found in health.items()}
    for store in stores:
        if (status := store.status).loaded:
            statuses[store.name] = replace(status, checkpoint_lag_sec=lag(store))
    swaps = [status.reindex for status in statuses.values() if status.reindex]
    finished = [swap for store in stores for swap in store.finished_swaps]
    return {
        "stores": {name: asdict(status) for name, status in statuses.items()},
        "auto_recover": {},
        "embedding_swap": {
            "active": next((swap for swap in swaps if swap["phase"] != "declined"), None),
            "stats": dict.fromkeys(("swaps_initiated", "swaps_completed", "swaps_aborted"), 0),
            "history": sorted(finished, key=lambda swap: swap["ended_at"])[-20:],
        },
    }


def _unloaded(health: FileHealth) -> Status:
    return Status(
        archived=health.archived,
        damage=health.damage,
        memories=health.memories,
        model=health.model,
        index_bytes=health.size_bytes,
        last_checkpoint_at=health.checkpoint_at,
        mass_loss=health.mass_loss,
    )
