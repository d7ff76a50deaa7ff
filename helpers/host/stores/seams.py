"""The patches on the host's `Memory` class."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from ...core.origin import Origin, caused_by, origin
from ...core.settings import Settings
from ...native.stores.documents import referring_to
from ...native.stores.handle import Handle
from ...store.errors import StoreRetired
from .. import a0
from ..registry import Function, Patch, Wrapper
from .handover import Handover

REWRITES = (
    "Each save rewrites the whole store in place, and a kill or a second copy of the store loses memories."
)
WIPES = "A store whose checksum does not match, or whose index is missing, is replaced by an empty one."


def patches(handover: Handover, settings: Callable[[], Settings]) -> Sequence[Patch]:
    ledger: dict[str, Wrapper] = {
        "initialize": handover.wrap_initialize,
        "_save_db_file": handover.wrap_save,
        "get": partial(_after_handover, handover),
        "get_by_subdir": partial(_named_dashboard, handover),
        "insert_documents": _after_load,
        "update_documents": _in_one_change,
        "delete_documents_by_ids": _cascading_off_loop,
        "preload_knowledge": _named_knowledge,
    }
    safe_load = {"initialize": handover.wrap_stock_initialize}
    return (
        Patch(
            "safe_load", WIPES, _memory_class, safe_load, _not_faiss, lambda: settings().auto_recover_enabled
        ),
        Patch("ledger", REWRITES, _memory_class, ledger, _not_faiss, handover.needs_patches),
    )


def _memory_class() -> Any:
    return a0.memory().Memory


def _not_faiss(memory_class: Any) -> str | None:
    uses_pair = hasattr(a0.memory(), "MyFaiss") and hasattr(memory_class, "_save_db_file")
    return None if uses_pair else "this host no longer keeps memory in a FAISS file pair"


def _after_handover(handover: Handover, original: Function) -> Function:
    async def get(agent: Any, *args: Any, **kwargs: Any) -> Any:
        await handover.before_load(lambda: a0.memory().get_agent_memory_subdir(agent))
        return await original(agent, *args, **kwargs)

    return get


def _named_dashboard(handover: Handover, original: Function) -> Function:
    async def get_by_subdir(memory_subdir: str, *args: Any, **kwargs: Any) -> Any:
        await handover.before_load(lambda: memory_subdir)
        memory = await original(memory_subdir, *args, **kwargs)
        # Only the host's dashboard opens a store without a chat. The mark ends with its request.
        if origin.get() is None:
            origin.set(Origin("dashboard"))
        return memory

    return get_by_subdir


def _named_knowledge(original: Function) -> Function:
    async def preload_knowledge(*args: Any, **kwargs: Any) -> Any:
        with caused_by("knowledge", chat=""):
            return await original(*args, **kwargs)

    return preload_knowledge


def _after_load(original: Function) -> Function:
    """The host checks new ids with a plain call, which would load an evicted store on its loop."""

    async def insert_documents(self: Any, *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.db, Handle) and not self.db.store.is_retired:
            with self.db.store.in_use():
                with suppress(StoreRetired):
                    await self.db.ready()
                return await original(self, *args, **kwargs)
        return await original(self, *args, **kwargs)

    return insert_documents


def _in_one_change(original: Function) -> Function:
    async def update_documents(self: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
        if isinstance(self.db, Handle):
            return await self.db.aupdate(docs)
        return await original(self, docs, *args, **kwargs)

    return update_documents


def _cascading_off_loop(original: Function) -> Function:
    """The host finds what refers to the deleted memories by reading all the others, on its loop."""

    async def delete_documents_by_ids(self: Any, ids: list[str], *args: Any, **kwargs: Any) -> Any:
        db = self.db
        if kwargs.get("cascade") and isinstance(db, Handle) and not db.store.is_retired:
            related = await db.off_loop(lambda: referring_to(db.get_all_docs(), ids))
            ids, kwargs = (
                [*ids, *(document.metadata["id"] for document in related)],
                kwargs | {"cascade": False},
            )
        return await original(self, ids, *args, **kwargs)

    return delete_documents_by_ids
