"""Makes each replacement of memories all or nothing, and keeps the new fact when consolidation fails."""

import asyncio
from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import replace as with_fields
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from langchain_core.documents import Document

from ...core.origin import caused_by
from ...core.outcomes import Unavailable
from ...native.jobs import current_job
from .. import a0
from ..registry import Function, Patch
from .mend import Mend, memory_class, mended_if
from .replacing import Staged, replace, staged

if TYPE_CHECKING:
    from ...app.plugin import Plugin

MOST_REPLACED = 100

_candidates: ContextVar[dict[str, str] | None] = ContextVar("memory_hardening.candidates", default=None)
_superseded: ContextVar[dict[str, str] | None] = ContextVar("memory_hardening.superseded", default=None)


class AtomicConsolidation(Mend):
    name = "atomic_consolidation"

    def __init__(self, plugin: "Plugin") -> None:
        super().__init__(plugin)
        self._turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    def patches(self) -> Sequence[Patch]:
        mended = mended_if("insert_documents", "delete_ids")
        return (
            self.patch(a0.consolidator, process_new_memory=self._processing),
            self.patch(
                a0.consolidator,
                _analyze_memory_consolidation=self._validating,
                _apply_consolidation_result=self._applying,
            ),
            self.patch(
                memory_class,
                mended,
                insert_documents=self._inserting,
                delete_documents_by_ids=self._deleting,
                delete_documents_by_query=self._superseding,
            ),
        )

    def _processing(self, original: Function) -> Function:
        async def process_new_memory(
            consolidator: Any, new_memory: str, area: str, metadata: dict[str, Any], *args: Any, **kwargs: Any
        ) -> Any:
            consolidator.config.processing_timeout_seconds = self.settings.consolidation_timeout_sec
            job, store = current_job(), await memory_class().get(consolidator.agent)
            earlier_failure = job.failure if job else None
            # One at a time, so that the second job's decision rests on the first one's result.
            turn = self._turns.setdefault((asyncio.get_running_loop(), store.memory_subdir), asyncio.Lock())
            async with turn:
                with caused_by("consolidation"):
                    result = await original(consolidator, new_memory, area, dict(metadata), *args, **kwargs)
            if not isinstance(result, dict) or result.get("success"):
                return result
            self.count("stored_plain")
            memory_id = await store.insert_text(new_memory, {"area": area, **metadata})
            if job:
                job.failure = earlier_failure
            return {**result, "success": True, "memory_ids": [memory_id]}

        return process_new_memory

    def _validating(self, original: Function) -> Function:
        async def analyze(consolidator: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
            candidates = {found.metadata.get("id"): found.page_content for found in context.similar_memories}
            decision = await original(consolidator, context, *args, **kwargs)
            _candidates.set(candidates)
            job = current_job()
            if job and job.is_retry:
                return with_fields(decision, action=type(decision.action).SKIP)
            # A model that saw only part of the originals would leave the rest out of its merge.
            if _is_sound(decision, candidates) and not (job and job.prompt_was_cut):
                return decision
            self.count("unsound_decisions")
            return with_fields(decision, action=type(decision.action).SKIP)

        return analyze

    def _applying(self, original: Function) -> Function:
        async def apply(consolidator: Any, decision: Any, area: str, *args: Any, **kwargs: Any) -> Any:
            change = Staged()
            token = staged.set(change)
            try:
                applied = await original(consolidator, decision, area, *args, **kwargs)
            finally:
                staged.reset(token)
            if not change.documents or not applied:
                return applied
            # The host skips an update whose target has gone, and its text with it.
            written = {document.page_content for document in change.documents}
            updates = decision.memories_to_update if decision.action.value == "update" else []
            change.documents += [
                Document(text, metadata={"area": area})
                for update in updates or []
                if (text := update["new_content"]) not in written
            ]
            change.originals |= {
                key: text for key, text in (_candidates.get() or {}).items() if key in change.originals
            }
            self.count()
            return await replace(await memory_class().get(consolidator.agent), change)

        return apply

    def _inserting(self, original: Function) -> Function:
        async def insert_documents(memory: Any, docs: list[Any], *args: Any, **kwargs: Any) -> Any:
            if change := staged.get():
                change.documents += docs
                return ["staged"] * len(docs)
            if superseded := _superseded.get():
                _superseded.set(None)
                self.count()
                return await replace(memory, Staged(docs, superseded))
            return await original(memory, docs, *args, **kwargs)

        return insert_documents

    def _deleting(self, original: Function) -> Function:
        async def delete_documents_by_ids(memory: Any, ids: list[str], *args: Any, **kwargs: Any) -> Any:
            if not (change := staged.get()):
                return await original(memory, ids, *args, **kwargs)
            found = memory.db.get_by_ids(list(ids))
            change.originals |= {document.metadata["id"]: document.page_content for document in found}
            return found

        return delete_documents_by_ids

    def _superseding(self, original: Function) -> Function:
        """With consolidation off, a job deletes what is very like the new fact and then inserts it."""

        async def delete_documents_by_query(
            memory: Any, query: str, threshold: float, filter: str = "", **options: Any
        ) -> Any:
            if not (job := current_job()):
                return await original(memory, query, threshold, filter, **options)
            if job.is_retry:
                return []
            try:
                found = await memory.search_similarity_threshold(query, MOST_REPLACED, threshold, filter)
            except Unavailable:
                found = []  # The breaker has heard of it, and the fact can be stored without replacing any.
            _superseded.set({document.metadata["id"]: document.page_content for document in found})
            return found

        return delete_documents_by_query


def _is_sound(decision: Any, candidates: dict[str, str]) -> bool:
    """Whether it has text to store and touches only memories that the model was shown."""
    action, updates = decision.action.value, decision.memories_to_update or []
    removals = decision.memories_to_remove or []
    if action == "skip":
        return True
    if not (
        isinstance(removals, list) and isinstance(updates, list) and all(isinstance(u, dict) for u in updates)
    ):
        return False
    if action == "update" and updates:
        ids, texts = (
            [update.get("id") for update in updates],
            [update.get("new_content") for update in updates],
        )
    else:
        ids, texts = removals if action in ("merge", "replace") else [], [decision.new_memory_content]
    known = all(isinstance(key, str) and key in candidates for key in ids)
    return known and all(isinstance(text, str) and text.strip() for text in texts)
