"""The one wrapper on each function of the host's `Memory` that changes a store."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

from ...core.outcomes import PlainError
from ...steps import Ports, run
from ...store.pins import pin_of
from ...store.protocol import WriteRequest
from ...store.records import Record
from ...write import pipeline
from ...write.data import Forget, Write
from ...write.duplicates import Claims
from ...write.forget import referring_to
from ...write.jobs import current_job, deleting, inserting
from .. import a0, knowledge, tools
from ..hot_patches import HotPatches
from ..pins.announce import announce_deleted
from ..registry import Function, Patch
from ..stores.documents import as_record
from ..stores.native_stores import by_ids, native_store
from . import consolidation
from .forgetting import Forgetting, Withheld

FAULT = "A write stores secrets and duplicates, and deletes before it has stored what replaces them."


class Changes:
    def __init__(self, patches: HotPatches, forgetting: Forgetting) -> None:
        self._patches, self._forgetting = patches, forgetting
        self._claims = Claims()

    def patch(self) -> Patch:
        wrappers = {
            "insert_documents": self._insert,
            "update_documents": self._update,
            "delete_documents_by_ids": self._delete,
            "delete_documents_by_query": self._forget,
        }
        return Patch("write_pipeline", FAULT, a0.memory_class, wrappers)

    def _insert(self, original: Function) -> Function:
        async def insert_documents(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            if staged := consolidation.staged.get():
                staged.documents += docs
                return ["staged"] * len(docs)
            if not docs:
                return await original(memory, docs, *args, **kwargs)
            store = native_store(
                memory, insert=lambda documents: original(memory, documents, *args, **kwargs)
            )
            ports = self._patches.ports(store, self._patches.settings())
            if args or kwargs:  # What a newer host asks for with them must happen, duplicate or not.
                ports = replace(ports, patches=ports.patches - {"no_duplicates"})
            request = WriteRequest(
                [Record("", doc.page_content, doc.metadata) for doc in docs],
                (),
                consolidation.take_replaced(),
            )
            if (job := current_job()) and "safe_forget" in ports.patches:
                request = replace(request, check=await self._forgetting.check_for(job, request, store.name))
            write = Write(request, by_tool=bool(tools.running("save")))
            ports.count("atomic_consolidation", bool(request.remove_if_unchanged))
            try:
                async with (
                    self._claims.hold(write, store.name)
                    if "no_duplicates" in ports.patches
                    else nullcontext()
                ):
                    with inserting():
                        try:
                            write = await run(pipeline.WRITE, write, ports)
                        except Withheld:
                            return _withheld(docs, ports)
            except PlainError as error:
                if (kept := knowledge.skip_file(docs, error)) is None:
                    raise
                return kept
            tools.add_notes("save", write.notes)
            for doc, stored in zip(docs, write.stored, strict=True):  # As the host's own insert leaves them.
                doc.page_content, doc.metadata = stored.text, dict(stored.metadata)
            return [stored.id for stored in write.stored]

        return insert_documents

    def _update(self, original: Function) -> Function:
        async def update_documents(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            store = native_store(
                memory, update=lambda documents: original(memory, documents, *args, **kwargs)
            )
            write = Write(WriteRequest(edit=[*map(as_record, docs)]))
            await run(pipeline.WRITE, write, self._patches.ports(store, self._patches.settings()))
            return [record.id for record in write.request.edit]

        return update_documents

    def _forget(self, original: Function) -> Function:
        async def delete_documents_by_query(
            memory: Any, query: str, threshold: float, filter: str = "", **options: Any
        ) -> Any:
            newer = {
                name: value for name, value in options.items() if name not in ("include_exact", "cascade")
            }
            own = {"search": partial(memory.search_similarity_threshold, **newer)} if newer else {}
            ports = self._patches.ports(store := native_store(memory, **own), self._patches.settings())
            if (job := current_job()) and "atomic_consolidation" in ports.patches:
                return [] if job.is_retry else await consolidation.supersede(memory, query, threshold, filter)
            if job or "safe_forget" not in ports.patches:
                with deleting():
                    if job:  # By id, which spares pinned memories, those left out of the prompt too.
                        most = consolidation.MOST_REPLACED
                        found = await memory.search_similarity_threshold(
                            query, most, threshold, filter, **newer
                        )
                        return await memory.delete_documents_by_ids([as_record(doc).id for doc in found])
                    return await original(memory, query, threshold, filter, **options)
            flags = bool(options.get("include_exact")), bool(options.get("cascade"))
            forget = _as_called("forget", Forget(query, threshold, filter, *flags))
            forget = await run(pipeline.FORGET, forget, ports)
            tools.add_notes("forget", forget.notes)
            return [*map(store.document, forget.matches)]

        return delete_documents_by_query

    def _delete(self, original: Function) -> Function:
        async def delete_documents_by_ids(memory: Any, ids: Sequence[str], *args: Any, **kwargs: Any) -> Any:
            if staged := consolidation.staged.get():
                found = await by_ids(memory.db, ids)
                staged.originals |= {document.metadata["id"]: document.page_content for document in found}
                return found
            store, cascade = native_store(memory), bool(kwargs.get("cascade"))
            kwargs |= {"cascade": False} if cascade else {}  # The host would read every memory on its loop.

            async def delete(ids: list[str]) -> Any:
                records = await store.get(ids)
                if is_safe and not current_job():
                    await self._forgetting.note(store.name, records)
                deleted = await original(memory, ids, *args, **kwargs)
                if tools.running("delete") or tools.running("forget"):
                    announce_deleted(store.name, [*filter(pin_of, records)], undoable=store.has_history)
                return deleted

            if (is_safe := self._patches.is_on("safe_forget")) and tools.running("delete"):
                deleting_store = native_store(memory, delete=delete)
                ports = self._patches.ports(deleting_store, self._patches.settings())
                asked = _as_called("delete", Forget("", 1, cascade=cascade, named=list(ids)))
                done = await run(pipeline.DELETE, asked, ports)
                tools.add_notes("delete", done.notes)
                return [*map(deleting_store.document, done.matches)]
            with deleting():
                if current_job():  # No model replaces a pinned memory, also without `atomic_consolidation`.
                    ids = [record.id for record in await store.get(ids) if not pin_of(record)]
                related = await store.scan(partial(referring_to, ids=ids)) if cascade else []
                return await delete([*ids, *(record.id for record in related)])

        return delete_documents_by_ids


def _as_called(action: str, forget: Forget) -> Forget:
    call = tools.running(action)
    return (
        replace(forget, by_agent=True, confirm=str(call.arguments.get("confirm")).strip()) if call else forget
    )


def _withheld(docs: list[Any], ports: Ports) -> list[str]:
    """Empty ids, since the host reads one for each document."""
    ports.count("safe_forget", counter="not_memorized_again")
    if (job := current_job()) and job.log_item:
        job.log_item.update(forgotten_earlier="A fact was left out, because it was forgotten or deleted.")
    return [""] * len(docs)
