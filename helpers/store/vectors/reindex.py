"""Which model a store's vectors come from, and moving the store to another.

Every method but `serving` and `observe` needs the write lock. `backfill` does the embedding.
"""

from collections import deque
from collections.abc import Sequence
from typing import Any, Literal, Protocol

from ...core.events import Counted, Problem, Recovered
from .. import embedding_cache
from ..environment import Environment
from ..errors import StoreError
from ..ledger.session import Session
from ..ledger.state import Space, Target
from ..records import Embedded, Model

_MOST_SHADOWS = 1000


class Embedders(Protocol):
    def has(self, model: Model) -> bool: ...

    def embed(self, model: Model, texts: list[str]) -> Sequence[Sequence[float]]: ...


class Reindex:
    def __init__(self, name: str, env: Environment) -> None:
        self._name, self._env = name, env
        self.wanted: Model | None = None
        self.embedders: Embedders | None = None
        # Real queries that the old model answered, each with the id of its best hit.
        self.shadows: deque[tuple[str, str]] = deque(maxlen=_MOST_SHADOWS)
        self.old_model_failed = False
        self.done = 0
        self.finished: deque[dict[str, Any]] = deque(maxlen=10)

    def stays_on_old(self, session: Session) -> bool:
        state = session.ledger.state
        old = state.space.model
        usable = bool(state.target and old and self.embedders and self.embedders.has(old))
        return usable and self._env.policy().swap_enabled

    def serving(self, session: Session) -> Model | None:
        """The model to embed queries and new memories with."""
        return session.view.space.model if self.stays_on_old(session) else self.wanted

    def observe(self, query: str, best: str) -> None:
        if all(query != seen for seen, _ in list(self.shadows)):
            self.shadows.append((query, best))

    def retarget(self, session: Session) -> None:
        """Start, keep or drop a re-index, so that the store ends up on the wanted model."""
        model, space, target = self.wanted, session.view.space, session.ledger.state.target
        if model is None or session.refusal or (target and target.model == model):
            return
        if target:
            self._finish(session, "aborted")
            session.clear_target(target=None)
        if space.model == model:
            return
        if not session.index.ready:
            session.clear_target(target=None)
            session.cut_over(Space(model=model))
        elif space.model or space.checked:  # Otherwise a sample will show whose vectors these are.
            self._begin(session, model)

    def place(self, session: Session, embedded: Embedded) -> Literal["index", "target"] | None:
        """Where these vectors belong, if anywhere. A new dimension under an old name leads to a re-index."""
        model, dimension, space = embedded.model, embedded.dimension, session.view.space
        if space.model is None and not space.dimension and self.wanted in (None, model):
            session.set_state(space=space.but(model=model, dimension=dimension))
        elif space.model == model and not space.dimension:
            session.set_state(space=space.but(dimension=dimension))
        elif space.model == model and space.dimension != dimension:
            # One odd answer proves nothing: the spot check decides whether the vectors in use still fit.
            session.set_state(space=space.but(model=None, checked=False))
            return None
        if session.view.space.model == model:
            return "index"
        target = session.ledger.state.target
        if not target or target.model != model:
            return None
        if target.dimension != dimension:
            session.clear_target(target=target.but(dimension=dimension))
            self.done = 0
        return "target"

    def distrust_vectors(self, session: Session) -> None:
        """The vectors in use are not what their model gives now. They stay until the new set is whole."""
        space = session.view.space
        if self.wanted:
            embedding_cache.forget_model(self._env.policy().embedding_cache_dir, self.wanted)
        session.set_state(space=space.but(model=None, checked=True))
        self.retarget(session)

    def _begin(self, session: Session, model: Model) -> None:
        session.clear_target(target=Target(model=model, started_at=self._env.now()))
        self.shadows.clear()
        self.old_model_failed, self.done = False, 0
        self._env.events.emit(Counted("embedding_swap.stats", "swaps_initiated"))
        self.announce(session)

    def announce(self, session: Session) -> None:
        if not (target := session.ledger.state.target) or target.phase == "declined":
            return
        if target.phase == "held":
            message = (
                f"Store '{self._name}' is ready to move to {target.model}, but {target.reason}. Recall "
                f"stays on {session.view.space.model}. Accept the new model, or decline it."
            )
            self._env.events.emit(Recovered("store_reindex", self._name))
            self._env.events.emit(
                Problem("store_swap_held", self._name, "An embedding swap needs you", message)
            )
            return
        total = len(session.index)
        meanwhile = "stays on the old model" if self.stays_on_old(session) else "goes by keywords"
        message = (
            f"Store '{self._name}' is being embedded with {target.model}: {min(self.done, total):,} of "
            f"{total:,} memories are done. Recall {meanwhile} until the new set is in use."
        )
        self._env.events.emit(
            Problem("store_reindex", self._name, "Memory is being re-indexed", message, "info")
        )

    def hold(self, session: Session, reason: str) -> None:
        if target := session.ledger.state.target:
            session.set_state(target=target.but(phase="held", reason=reason))
            self.announce(session)

    def answer(self, session: Session, *, accept: bool) -> None:
        target = session.ledger.state.target
        if not target or not self.stays_on_old(session):
            raise StoreError(f"Store '{self._name}' has no embedding swap that waits for an answer.")
        if not accept and target.phase != "declined":
            self._finish(session, "aborted")
        session.set_state(target=target.but(phase="accepted" if accept else "declined"))
        self._env.events.emit(Recovered("store_swap_held", self._name))

    def complete(self, session: Session) -> None:
        if target := session.ledger.state.target:
            old = session.view.space.model
            session.cut_over(Space(model=target.model, dimension=target.dimension))
            self._record(old, target, "completed")

    def _finish(self, session: Session, outcome: str) -> None:
        if (target := session.ledger.state.target) and target.phase != "declined":
            self._record(session.view.space.model, target, outcome)

    def _record(self, old: Model | None, target: Target, outcome: str) -> None:
        self.shadows.clear()
        self.finished.append(self._describe(old, target) | {"outcome": outcome, "ended_at": self._env.now()})
        self._env.events.emit(Counted("embedding_swap.stats", f"swaps_{outcome}"))
        for kind in ("store_reindex", "store_swap_held"):
            self._env.events.emit(Recovered(kind, self._name))

    def _describe(self, old: Model | None, target: Target) -> dict[str, Any]:
        names = {"old_model": old and str(old), "new_model": str(target.model)}
        return {"subdir": self._name, **names, "started_at": target.started_at}

    def progress(self, session: Session) -> dict[str, Any] | None:
        if not (target := session.ledger.state.target):
            return None
        total = len(session.index)
        figures = {"done": min(self.done, total), "total": total, "shadow_queries": len(self.shadows)}
        return self._describe(session.view.space.model, target) | {"phase": target.phase, **figures}
