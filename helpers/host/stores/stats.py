"""The stores' sections of `stats`. Nothing here touches the disk or waits for a store's lock."""

from typing import TYPE_CHECKING, Any

from ...store.health import Health
from ...store.session import Session

if TYPE_CHECKING:
    from . import StoresArea


def sections(area: "StoresArea") -> dict[str, Any]:
    stores = {name: _unloaded(health) for name, health in area.survey.health.items()}
    swaps, finished = [], list[dict[str, Any]]()
    for store in area.stores.known():
        residence = store.residence
        finished += list(residence.reindex.finished)
        if session := residence.session:
            swap = residence.reindex.progress(session)
            swaps += [swap] if swap else []
            loaded = _loaded(session) | {"checkpoint_lag_sec": area.keeper.lag(store), "reindex": swap}
            stores[store.name] = stores.get(store.name, _unloaded(Health(exists=True))) | loaded
    return {
        "stores": stores,
        "ledger": {"serving": area.serving, "models_loaded": len(area.handles.models)},
        "index_gc": area.keeper.snapshot(),
        "faiss_health": dict(area.survey.report),
        "auto_recover": {},
        "quarantine": {"last_scan": area.survey.last_scan, "archived_total": 0, "brought_back_total": 0},
        "embedding_swap": {
            "active": next((swap for swap in swaps if swap["phase"] != "declined"), None),
            "stats": dict.fromkeys(("swaps_initiated", "swaps_completed", "swaps_aborted"), 0),
            "history": sorted(finished, key=lambda swap: swap["ended_at"])[-20:],
        },
    }


def _unloaded(health: Health) -> dict[str, Any]:
    return {
        "loaded": False,
        "archived": health.archived,
        "read_only": False,
        "damage": health.damage,
        "memories": health.memories,
        "waiting_for_vectors": None,
        "model": health.model,
        "index_bytes": health.size_bytes,
        "last_change": None,
        "last_checkpoint_at": health.checkpoint_at,
        "checkpoint_lag_sec": None,
        "mass_loss": health.mass_loss,
        "reindex": None,
    }


def _loaded(session: Session) -> dict[str, Any]:
    state = session.ledger.state
    return {
        "loaded": True,
        "archived": False,
        "read_only": session.refusal is not None,
        "damage": None,
        "memories": len(session.index),
        "waiting_for_vectors": session.index.waiting,
        "model": state.space.model and str(state.space.model),
        "last_change": session.ledger.head,
        "last_checkpoint_at": state.saved.at,
        "mass_loss": state.mass_loss,
    }
