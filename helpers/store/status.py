"""What can be told about a store from outside. The fields are the keys of `stats.stores`."""

from dataclasses import dataclass
from typing import Any

from .faiss_files.stock_files import index_size
from .ledger.session import Session


@dataclass(frozen=True, slots=True)
class Status:
    loaded: bool = False
    archived: bool = False
    read_only: bool = False
    damage: str | None = None
    memories: int | None = None
    waiting_for_vectors: int | None = None
    refused_ids: tuple[str, ...] = ()
    """Those of the waiting memories whose text the model fails on, so that waiting will not help."""
    model: str | None = None
    index_bytes: int = 0
    last_change: int | None = None
    last_checkpoint_at: float | None = None
    checkpoint_lag_sec: float | None = None
    mass_loss: int | None = None
    reindex: dict[str, Any] | None = None

    @classmethod
    def of(cls, session: Session, reindex: dict[str, Any] | None) -> "Status":
        state = session.ledger.state
        return cls(
            loaded=True,
            read_only=session.refusal is not None,
            memories=len(session.index),
            waiting_for_vectors=session.index.waiting,
            refused_ids=tuple(session.index.ids[slot] for slot in session.refused_slots()),
            model=str(state.space.model) if state.space.model else None,
            index_bytes=index_size(state.space.dimension, session.index.ready),
            last_change=session.ledger.head,
            last_checkpoint_at=state.saved.at,
            mass_loss=state.mass_loss,
            reindex=reindex,
        )
