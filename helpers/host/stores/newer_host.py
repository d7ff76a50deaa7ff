"""Leaves every memory with an Agent Zero that has replaced the FAISS file pair by a store of its own."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ...core.events import Problem, Recovered
from ...core.outcomes import PlainError
from ...guards.faults import classify
from ...store import embedding_cache, upgrade
from ...store.faiss_files.stock_pickle import as_document
from ...store.records import HARMLESS_TEXT, Model
from ...store.store import Store
from ...store.stores import Stores
from .. import a0, upstream
from ..registry import Function, Patch
from .places import path_of

FAULT = "A newer Agent Zero migrates only what the last checkpoint has, and nothing of an archived store."
IDS_NAMED = 10


class NewerHost:
    def __init__(self, stores: Stores) -> None:
        self._stores, self._events = stores, stores.env.events

    def patch(self) -> Patch:
        def unfit(memory_class: Any) -> str | None:
            return None if upstream.why_not_faiss(memory_class) else "this host has the FAISS file pair"

        return Patch("upgrade", FAULT, a0.memory_class, {"initialize": self._wrap}, unfit, optional=True)

    def prepare_unopened(self) -> None:
        """Blocks. The plugin may be gone by the time that a chat opens them."""
        for store in self._stores.on_disk().values() if upstream.why_not_faiss(a0.memory_class()) else ():
            with self._reported(store), store.exclusive():
                if upgrade.is_pending(store) and not (upgrade.is_migrated(store) or upgrade.is_ready(store)):
                    upgrade.before_migration(store)

    def _wrap(self, original: Function) -> Function:
        def initialize(
            log_item: Any, model_config: Any, memory_subdir: str, *args: Any, **kwargs: Any
        ) -> Any:
            store = self._stores.get(memory_subdir, path_of(memory_subdir))
            if is_pending := upgrade.is_pending(store):
                with self._reported(store):
                    if not upgrade.is_migrated(store):
                        self._cache_vectors(store, upgrade.before_migration(store), model_config)
            opened = original(log_item, model_config, memory_subdir, *args, **kwargs)
            if is_pending and upgrade.is_migrated(store):
                with self._reported(store):
                    self._catch_up(store, opened[0], model_config)
            return opened

        return initialize

    def _catch_up(self, store: Store, db: Any, config: Any) -> None:
        """For a host that migrated without us. What was changed or deleted there since then stands."""
        owed = upgrade.after_migration(store)
        theirs = {doc.metadata["id"]: doc.page_content for doc in db.get_by_ids([e.id for e in owed.entries])}
        found = {key: entry.text for key, entry in owed.migrated.items()}
        entries = [entry for entry in owed.entries if theirs.get(entry.id) == found.get(entry.id)]
        if entries or owed.deleted:
            self._cache_vectors(store, owed, config)
            replaced = [*owed.deleted, *(entry.id for entry in entries)]
            db.put([as_document(entry.record()) for entry in entries], delete_ids=replaced)
            message = (
                f"Agent Zero's new memory store '{store.name}' lacked the latest state of "
                f"{len(replaced):,} memories. It has it now."
            )
            self._events.emit(
                Problem("store_upgraded", store.name, "Memories were carried over", message, "info", True)
            )
        upgrade.mark_done(store)
        self._events.emit(Recovered("store_upgrade", store.name))

    def _cache_vectors(self, store: Store, owed: upgrade.Owed, config: Any) -> None:
        """The host embeds whatever its cache lacks, and takes nothing if the model refuses one text."""
        model, cache = Model(config.provider, config.name), store.env.policy().embedding_cache_dir
        build = a0.module("models").get_embedding_model
        embed = build(config.provider, config.name, **config.build_kwargs()).embed_documents
        refused, dimension = [], 0
        for entry in owed.entries:
            if entry.vector is None:
                dimension = dimension or len(embed([HARMLESS_TEXT])[0])
                vector = _embedded(embed, entry.text, dimension)
                refused += [] if any(vector) else [entry.id]
            elif owed.model == model:
                vector = np.frombuffer(entry.vector, np.float32).tolist()
            else:
                continue
            embedding_cache.put(cache, model, entry.text, vector)
        if refused:
            message = (
                f"The embedding model refuses {len(refused):,} memories of store '{store.name}': "
                f"{', '.join(refused[:IDS_NAMED])}. Agent Zero's new store has them, but no search finds "
                "them. Shorten or reword them in its memory dashboard."
            )
            self._events.emit(Problem("store_refused", store.name, "Some memories have no vector", message))

    @contextmanager
    def _reported(self, store: Store) -> Iterator[None]:
        """The host goes on with what it has, and the rest is tried again at the next load."""
        try:
            yield
        except Exception as error:
            reason = error if isinstance(error, PlainError) else classify(error, "embedding model").reason
            message = (
                f"Not all of memory store '{store.name}' could be handed to this version of Agent Zero: "
                f"{str(reason).rstrip('.')}. Nothing was deleted. Mend that, and restart Agent Zero."
            )
            self._events.emit(
                Problem("store_upgrade", store.name, "Some memories are missing", message, "error")
            )


def _embedded(embed: Callable[[list[str]], list[list[float]]], text: str, dimension: int) -> list[float]:
    """Zeros for a text that fails twice while the model answers another."""
    for _ in range(2):
        with suppress(Exception):
            vector = [*map(float, embed([text])[0])]
            if len(vector) == dimension and np.isfinite(vector).all():
                return vector
        embed([HARMLESS_TEXT])  # Raises if the model is down.
    return [0.0] * dimension
