"""The patches on the host's `Memory` class."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ...core.origin import Origin, caused_by, origin
from ...native.stores.documents import referring_to
from ...native.stores.handle import Handle
from ...store.errors import StoreRetired, plain_errors
from ...store.repair.health import check_files
from ...store.store import Store
from .. import a0
from ..registry import Function, Patch
from . import stock_objects
from .places import path_of

if TYPE_CHECKING:
    from . import StoresArea

REWRITES = (
    "Each save rewrites the whole store in place, and a kill or a second copy of the store loses memories."
)
WIPES = "A store whose checksum does not match, or whose index is missing, is replaced by an empty one."


class Seams:
    def __init__(self, area: "StoresArea") -> None:
        self._area = area

    def patches(self) -> Sequence[Patch]:
        area, settings = self._area, self._area.runtime.settings
        ledger = {
            "initialize": self._initialize,
            "_save_db_file": self._save,
            "get_by_subdir": _named_dashboard,
            "insert_documents": _after_load,
            "update_documents": _in_one_change,
            "delete_documents_by_ids": _cascading_off_loop,
            "preload_knowledge": _named_knowledge,
        }
        return (
            Patch(
                "safe_load",
                WIPES,
                _memory_class,
                {"initialize": self._repaired_first},
                _not_faiss,
                lambda: settings().auto_recover_enabled,
            ),
            # Once serving, it stays until the stores are handed back.
            Patch(
                "ledger",
                REWRITES,
                _memory_class,
                ledger,
                _not_faiss,
                lambda: settings().ledger_enabled or area.serving,
            ),
        )

    def _initialize(self, original: Function) -> Function:
        def initialize(
            log_item: Any, model_config: Any, memory_subdir: str, *args: Any, **kwargs: Any
        ) -> Any:
            if self._area.follow_settings():
                created = not (path_of(memory_subdir) / "index.faiss").exists()
                try:
                    return self._area.handles.open(memory_subdir, model_config), created
                except StoreRetired:
                    return initialize(log_item, model_config, memory_subdir, *args, **kwargs)
            return original(log_item, model_config, memory_subdir, *args, **kwargs)

        return initialize

    def _repaired_first(self, original: Function) -> Function:
        """Reached only with the ledger off, when stock is about to load the files itself."""

        def initialize(
            log_item: Any, model_config: Any, memory_subdir: str, *args: Any, **kwargs: Any
        ) -> Any:
            store = Store(memory_subdir, path_of(memory_subdir), self._area.stores.env)
            with self._area.handover, plain_errors(memory_subdir):
                health = check_files(store.residence.folder)
                if (health.damage or health.behind or health.archived) and not health.newer_format:
                    store.open()
                    store.close()
            return original(log_item, model_config, memory_subdir, *args, **kwargs)

        return initialize

    def _save(self, original: Function) -> Function:
        def _save_db_file(db: Any, memory_subdir: str, *args: Any, **kwargs: Any) -> Any:
            if isinstance(db, Handle):
                return None
            with self._area.handover:
                if self._area.serving:
                    store = self._area.stores.get(memory_subdir, path_of(memory_subdir))
                    return stock_objects.take_in(db, store)
                return original(db, memory_subdir, *args, **kwargs)

        return _save_db_file


def _memory_class() -> Any:
    return a0.memory().Memory


def _not_faiss(memory_class: Any) -> str | None:
    uses_pair = hasattr(a0.memory(), "MyFaiss") and hasattr(memory_class, "_save_db_file")
    return None if uses_pair else "this host no longer keeps memory in a FAISS file pair"


def _named_dashboard(original: Function) -> Function:
    async def get_by_subdir(*args: Any, **kwargs: Any) -> Any:
        memory = await original(*args, **kwargs)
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
