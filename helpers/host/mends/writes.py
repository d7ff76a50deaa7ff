"""Patches on what an insert stores: no second copy, and metadata that JSON can hold."""

import asyncio
from collections.abc import Sequence
from itertools import filterfalse
from typing import TYPE_CHECKING, Any

from ...store.records import plain
from ..registry import Function, Patch
from .mend import Mend, has_ledger, memory_class
from .tool_call import tool_running

if TYPE_CHECKING:
    from ...app.plugin import Plugin

Key = tuple[str, str]
"""Area and text."""
HOST_KEYS = ("id", "timestamp", "area")
POLL_SECONDS = 0.02
MINUTE = len("2026-01-01T00:00")


class NoDuplicates(Mend):
    name = "no_duplicates"

    def __init__(self, plugin: "Plugin") -> None:
        super().__init__(plugin)
        self._inserting: dict[object, object] = {}

    def patches(self) -> Sequence[Patch]:
        return (self.patch(memory_class, insert_documents=self._once),)

    def _once(self, original: Function) -> Function:
        async def insert_documents(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            # A knowledge file owns its chunks and deletes them when it changes, so they are never shared.
            if args or kwargs or not docs or any(map(_is_knowledge, docs)):
                return await original(memory, docs, *args, **kwargs)
            # Embedding comes between the check and the write, so an equal insert has to wait for this one.
            keys = [*map(_key, docs)]
            claim, request = object(), (memory.memory_subdir, *keys)
            while self._inserting.setdefault(request, claim) is not claim:
                await asyncio.sleep(POLL_SECONDS)
            try:
                return await self._insert_new(original, memory, docs, keys)
            finally:
                del self._inserting[request]

        return insert_documents

    async def _insert_new(self, insert: Function, memory: Any, docs: list[Any], keys: list[Key]) -> list[str]:
        ids: dict[Key, str] = {}
        new: dict[Key, Any] = {}
        for key, doc in zip(keys, docs, strict=True):
            existing = await _stored_copy(memory.db, key)
            if existing and existing.metadata["id"] not in getattr(memory, "about_to_remove", ()):
                ids[key] = existing.metadata["id"]
                await _bring_up_to_date(memory, existing, doc)
            else:
                new.setdefault(key, doc)
        if new:
            ids |= zip(new, await insert(memory, list(new.values())), strict=True)
        self.count(amount=len(docs) - len(new))
        return [ids[key] for key in keys]


class PlainMetadata(Mend):
    name = "plain_metadata"

    def patches(self) -> Sequence[Patch]:
        writes = self.patch(memory_class, insert_documents=self._writing, update_documents=self._writing)
        return writes, self.patch(
            memory_class, search_similarity_threshold_with_scores=self._scoring, optional=True
        )

    def _writing(self, original: Function) -> Function:
        async def write(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            for doc in docs:
                before, doc.metadata = doc.metadata, plain(doc.metadata)
                self.count(amount=int(repr(before) != repr(doc.metadata)))
            return await original(memory, docs, *args, **kwargs)

        return write

    def _scoring(self, original: Function) -> Function:
        """Consolidation writes these scores into the metadata of live memories."""

        async def search(*args: Any, **kwargs: Any) -> Any:
            return [(document, float(score)) for document, score in await original(*args, **kwargs)]

        return search


def _key(doc: Any) -> Key:
    return str(doc.metadata.get("area") or "main"), doc.page_content


def _is_knowledge(doc: Any) -> bool:
    return bool(doc.metadata.get("knowledge_source")) and "consolidation_action" not in doc.metadata


async def _stored_copy(db: Any, key: Key) -> Any:
    if has_ledger(db):
        with db.store.in_use():
            await db.ready()
            record = db.store.duplicate_of(*key)
        copies = db.get_by_ids([record.id]) if record else []
    else:
        copies = [
            doc for doc in list(db.get_all_docs().values()) if doc.page_content == key[1] and _key(doc) == key
        ]
    return next(filterfalse(_is_knowledge, copies), None)


async def _bring_up_to_date(memory: Any, existing: Any, doc: Any) -> None:
    """The agent may save a known text again to tag it. And of two facts that conflict, the newer wins."""
    metadata = dict(existing.metadata)
    if tool := tool_running("save"):
        tool.notes.append("This text was already in memory, so no second copy was made.")
        metadata |= {key: value for key, value in doc.metadata.items() if key not in HOST_KEYS}
    now = memory.get_timestamp()
    # The stock update deletes before it embeds, which is too great a risk for a date alone.
    if has_ledger(memory.db) and str(metadata.get("timestamp"))[:MINUTE] != now[:MINUTE]:
        metadata["timestamp"] = now
    if metadata != existing.metadata:
        await memory.update_documents([type(doc)(page_content=doc.page_content, metadata=metadata)])
