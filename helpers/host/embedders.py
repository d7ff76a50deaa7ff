"""Puts the host's embedding models behind the guards."""

from functools import partial
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from ..embedding.guarded import EmbedderGuards, GuardedEmbedder
from ..embedding.limits import EmbedderLimits
from ..runtime import Runtime
from . import a0
from .callers import caller_settings
from .registry import Function, Patch
from .scopes import Scopes


class Embedders:
    def __init__(self, runtime: Runtime, scopes: Scopes) -> None:
        self._runtime = runtime
        self._guards = EmbedderGuards(runtime.memory, runtime.bulkhead, partial(caller_settings, scopes))
        self._limits: dict[tuple[str, str], EmbedderLimits] = {}
        self.building = Lock()
        """Held while any local model is built: see `one_build_at_a_time`."""

    def guard(self, model: Any, scope: str) -> GuardedEmbedder:
        """`model` behind the breaker of the subdir `scope`, and in the bulkhead."""
        model = model.model if isinstance(model, GuardedEmbedder) else model
        options = getattr(model, "kwargs", {})
        name = model_name(getattr(model, "model_name", "embedder"), options)
        key = str(options.get("api_key") or "")
        limits = EmbedderLimits(
            name, self._runtime.clock, self._runtime.events, lambda: [*a0.secrets().values(), key]
        )
        return GuardedEmbedder(model, scope, self._guards, self._limits.setdefault((name, key), limits))

    def guard_stock(self, db: Any, scope: str) -> None:
        """A store that stock loaded before the plugin started has the bare model."""
        model = _behind_cache(db)
        if model and not isinstance(model, GuardedEmbedder):
            db.embedding_function.underlying_embeddings = self.guard(model, scope)

    def unguard_stock(self) -> None:
        for db in a0.memory_class().index.copy().values():
            if isinstance(guarded := _behind_cache(db), GuardedEmbedder):
                db.embedding_function.underlying_embeddings = guarded.model

    def names(self) -> list[str]:
        """Of the models in use, as `model_name` gives them."""
        return [name for name, _ in self._limits.copy()]

    def forget_refusals(self) -> None:
        self._limits.clear()


def model_name(model: str, kwargs: dict[str, Any]) -> str:
    server = urlsplit(str(kwargs.get("api_base") or "")).netloc.rpartition("@")[2]
    return f"{model} at {server}" if server else model


def one_build_at_a_time(building: Lock) -> Patch:
    """While transformers builds a model it replaces a method of every torch module.

    Two builds that overlap leave the replacement behind, and from then on no model loads until a restart.
    """

    def taking_turns(original: Function) -> Function:
        def build(*args: Any, **kwargs: Any) -> None:
            with building:
                original(*args, **kwargs)

        return build

    return Patch(
        "local_model_lock",
        "Two local models that load at once break each other, and every later one.",
        lambda: a0.module("models").LocalSentenceTransformerWrapper,
        {"__init__": taking_turns},
        optional=True,
    )


def _behind_cache(db: Any) -> Any:
    return getattr(getattr(db, "embedding_function", None), "underlying_embeddings", None)
