"""The stores' sections of `stats`. Nothing here touches the disk or waits for a store's lock."""

from typing import TYPE_CHECKING, Any

from ...store.ledger.session import Session
from ...store.repair.health import FileHealth

if TYPE_CHECKING:
    from . import StoresArea


def sections(area: "StoresArea") -> dict[str, Any]:
    surveyed, loaded = area.survey.health, {}
    swaps, finished = [], list[dict[str, Any]]()
    for store in area.stores.known():
        residence = store.residence
        finished += residence.reindex.finished
        if session := residence.session:
            if swap := residence.reindex.progress(session):
                swaps.append(swap)
            loaded[store.name] = _loaded(session, surveyed.get(store.name), area.keeper.lag(store), swap)
    return {
        "stores": {name: _unloaded(one) for name, one in surveyed.items() if name not in loaded} | loaded,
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


def _unloaded(health: FileHealth) -> dict[str, Any]:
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


def _loaded(session: Session, health: FileHealth | None, lag: float, swap: object) -> dict[str, Any]:
    state, index = session.ledger.state, session.index
    return {
        "loaded": True,
        "archived": False,
        "read_only": session.refusal is not None,
        "damage": None,
        "memories": len(index),
        "waiting_for_vectors": index.waiting,
        "model": state.space.model and str(state.space.model),
        "index_bytes": health.size_bytes if health else 0,
        "last_change": session.ledger.head,
        "last_checkpoint_at": state.saved.at,
        "checkpoint_lag_sec": lag,
        "mass_loss": state.mass_loss,
        "reindex": swap,
    }
