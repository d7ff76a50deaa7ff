"""Making the handle of each store, and keeping `Memory.index` in step with who serves it."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from ...core.outcomes import PlainError
from ...embedding.guarded import GuardedEmbedder
from ...embedding.models import SharedModels, StoreModels
from ...embedding.store_embedding import StoreEmbedding
from ...runtime import Runtime
from ...store.records import Model
from ...store.store import Store
from ...store.stores import Stores
from .. import a0
from ..callers import calling_agent
from .handle import Handle
from .places import path_of

T = TypeVar("T")
Guard = Callable[[Any, str], Any]
"""Puts an embedding model behind the guards of a subdir."""
# Lets a tool's deadline fire first, so that its breaker hears of the timeout. A background write that runs
# out of patience is no failure yet: its batch may only be large, and the backfill asks again.
_GRACE_SECONDS = 0.25


class Handles:
    def __init__(
        self, runtime: Runtime, stores: Stores, guard: Guard, is_loading: Callable[[str], object]
    ) -> None:
        self._runtime, self._stores, self._guard, self._is_loading = runtime, stores, guard, is_loading
        self.models = SharedModels(_build_model)
        self._handles: dict[Store, Handle] = {}
        self._index_seen: object = None
        # For each store that we took out of `Memory.index`, the dictionary that it was in.
        self._taken_from: dict[Store, object] = {}

    def open(self, subdir: str, config: Any) -> Handle:
        """Blocks while the store and its model load."""
        # The host starts a new dictionary when the model settings change.
        if (index := a0.memory_class().index) is not self._index_seen:
            self._index_seen = index
            self.models.forget_remote()
        store = self._stores.get(subdir, path_of(subdir))
        handle = self._handles.get(store) or self._handles.setdefault(store, self._make(store))
        if self._taken_from.pop(store, None) is index:
            # Stock would have kept it loaded, so whoever opens it next must not change its model.
            store.open()
            return handle
        model, options = Model(config.provider, config.name), config.build_kwargs()
        shared = self.models.get(model, options)
        try:
            shared.built()
        except Exception:
            store.env.count("model_load_failures")  # Its first use fails again, and the guards say why.
        handle.embedding.models.use(model, options)
        store.open(model, handle.embedding.models)
        self.drop_old_model(store)
        return handle

    def visit(self, store: Store, config: Any) -> Handle:
        """Blocks. To search a store as it is: unlike `open`, this never moves it to another model."""
        if not (handle := self._handles.get(store)):
            handle = self._make(store)
            model, options = Model(config.provider, config.name), config.build_kwargs()
            handle.embedding.models.use(model, options)
            with suppress(Exception):  # Its first use fails again, and says why.
                self.models.get(model, options).built()
            handle = self._handles.setdefault(store, handle)
        if (serving := store.serving_model()) and not handle.embedding.models.has(serving):
            raise PlainError(
                f"The store was embedded with {serving}, which is no longer configured. "
                "Send a message in one of its chats to have it embedded again."
            )
        return handle

    def of(self, store: Store) -> Handle:
        """For a store that no chat has opened, one without a model: its writes may wait for vectors."""
        return self._handles.get(store) or self._make(store)

    def _make(self, store: Store) -> Handle:
        runtime = self._runtime

        def run(lane: str, work: Callable[[], T]) -> Awaitable[T]:
            return runtime.bulkhead.run(f"store {lane}", store.name, work)

        def patience() -> float:
            return float(runtime.settings().recall_deadline_sec) + _GRACE_SECONDS

        models = StoreModels(self.models, lambda model: self._guard(model, store.name))
        return Handle(store, StoreEmbedding(store, models, run, patience), run, _Stock(store.name))

    def drop_old_model(self, store: Store) -> None:
        if (handle := self._handles.get(store)) and store.is_loaded:
            handle.embedding.models.keep_only(store.vectors_model)

    def release(self, store: Store) -> bool:
        """Take the store out of `Memory.index`, unless the host is in the middle of loading it."""
        if self._is_loading(store.name):
            return False
        index = a0.memory_class().index
        if drop_where(lambda db: isinstance(db, Handle) and db.store is store):
            self._taken_from[store] = index
        return True

    def release_all(self) -> None:
        self._taken_from.clear()
        drop_where(lambda db: isinstance(db, Handle))


def drop_where(unwanted: Callable[[Any], bool]) -> list[Any]:
    """Take stores out of `Memory.index`, and return them."""
    index = a0.memory_class().index
    dropped = {subdir: db for subdir, db in index.copy().items() if unwanted(db)}
    for subdir in dropped:
        index.pop(subdir, None)
    return list(dropped.values())


def _build_model(model: Model, options: Mapping[str, Any]) -> Any:
    built = a0.module("models").get_embedding_model(model.provider, model.name, **options)
    return built.model if isinstance(built, GuardedEmbedder) else built  # Each store adds its own guard.


class _Stock:
    def __init__(self, subdir: str) -> None:
        self._subdir = subdir

    def loaded(self) -> Any:
        db = a0.memory_class().index.get(self._subdir)
        return None if isinstance(db, Handle) else db

    async def open(self) -> Any:
        drop_where(lambda db: isinstance(db, Handle) and db.store.is_retired)
        # By its name alone, stock would open a project's store with the global model, and re-embed it all.
        if (agent := calling_agent.get()) and a0.memory().get_agent_memory_subdir(agent) == self._subdir:
            return await a0.memory_class().get(agent)
        return await a0.memory_class().get_by_subdir(self._subdir, preload_knowledge=False)

    async def call(self, method: str, *args: Any, **kwargs: Any) -> Any:
        memory = await self.open()
        result = await getattr(memory.db, method)(*args, **kwargs)
        if method in ("aadd_documents", "adelete"):
            memory._save_db()
        return result
