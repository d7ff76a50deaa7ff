"""Makes each replacement of memories all or nothing, and keeps the new fact when consolidation fails.

The host deletes the originals and then inserts what replaces them. Its deletes are held back, and ride on
the insert as `remove_if_unchanged`.
"""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.documents import Document

from ...core.origin import caused_by
from ...core.outcomes import Outcome, Unavailable
from ...steps import Ports
from ...store.records import SCRATCH_KEY
from ...write import related
from ...write.consolidation import is_sound, only_rewords, skipped_updates, updates_of
from ...write.jobs import current_job
from .. import a0
from ..hot_patches import HotPatches
from ..registry import Function, Patch
from ..stores.native_stores import native_store

NAME = "atomic_consolidation"
FAULT = "A consolidation that fails loses its fact, and says nothing."
CORRECTIONS = "corrections"
MOST_REPLACED = 100
LEAST_TO_REPLACE = 0.75
"""The host's own bar, on its scale."""

Texts = dict[str, str]
"""By id."""


@dataclass
class Staged:
    documents: list[Any] = field(default_factory=list)
    originals: Texts = field(default_factory=dict)


staged: ContextVar[Staged | None] = ContextVar("memory_hardening.staged", default=None)
_shown: ContextVar[Texts | None] = ContextVar("memory_hardening.shown", default=None)
_replaced: ContextVar[Texts | None] = ContextVar("memory_hardening.replaced", default=None)


def take_replaced() -> Texts:
    """What the insert that is beginning replaces."""
    if replaced := _replaced.get():
        _replaced.set(None)
    return replaced or {}


def shown_ids() -> list[str]:
    """The memories that the model read for the decision that is being applied."""
    return list(_shown.get() or ())


async def supersede(memory: Any, query: str, threshold: float, filter: str) -> Any:
    """With consolidation off, a job deletes what is very like the new fact and then inserts it."""
    try:
        found = await memory.search_similarity_threshold(query, MOST_REPLACED, threshold, filter)
    except Unavailable:
        found = []  # The breaker has heard of it, and the fact can be stored without replacing any.
    _replaced.set(_texts(found))
    return found


class Consolidation:
    def __init__(self, patches: HotPatches) -> None:
        self._patches = patches
        self._locks: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    def patches(self) -> Sequence[Patch]:
        steps = {"_analyze_memory_consolidation": self._analyze, "_apply_consolidation_result": _apply}
        return (
            Patch("consolidation_guard", FAULT, a0.consolidator, {"process_new_memory": self._process}),
            self._patches.wrap(NAME, a0.consolidator, False, **steps),
            self._patches.wrap(CORRECTIONS, a0.consolidator, True, _find_similar_memories=self._find),
        )

    def _process(self, original: Function) -> Function:
        async def process_new_memory(
            consolidator: Any, new_memory: str, area: str, metadata: dict[str, Any], *args: Any, **kwargs: Any
        ) -> Any:
            if self._patches.is_on(CORRECTIONS):
                # Where `memory_save` has this very text, the insert finds it and makes no second copy.
                ports = self._ports(await a0.memory_class().get(consolidator.agent))
                if (stored_as := await related.stored_as(new_memory, area, ports)) != area:
                    area, metadata = stored_as, metadata | {"area": stored_as}

            def process() -> Any:
                return original(consolidator, new_memory, area, dict(metadata), *args, **kwargs)

            if running := current_job():
                running.fact = new_memory
            is_atomic = self._patches.is_on(NAME)
            result = await (self._in_turn(consolidator, process) if is_atomic else process())
            # The consolidator catches everything, and says only here that a fact was not stored.
            if not isinstance(result, dict) or result.get("success"):
                return result
            if not is_atomic:
                if job := current_job():
                    job.failure = Unavailable(Outcome.FAILED, "a fact could not be consolidated")
                return result
            self._patches.count(NAME, counter="stored_plain")
            memory = await a0.memory_class().get(consolidator.agent)
            memory_id = await memory.insert_text(new_memory, {"area": area, **metadata})
            return {**result, "success": True, "memory_ids": [memory_id]}

        return process_new_memory

    async def _in_turn(self, consolidator: Any, process: Callable[[], Awaitable[Any]]) -> Any:
        """One at a time in a store, so that the second job's decision rests on the first one's result."""
        if settings := self._patches.settings():
            consolidator.config.processing_timeout_seconds = settings.consolidation_timeout_sec
        scope = (await a0.memory_class().get(consolidator.agent)).memory_subdir
        async with self._locks.setdefault((asyncio.get_running_loop(), scope), asyncio.Lock()):
            with caused_by("consolidation"):
                return await process()

    def _find(self, original: Function) -> Function:
        async def find(consolidator: Any, new_memory: str, area: str, *args: Any, **kwargs: Any) -> Any:
            if (job := current_job()) and job.is_retry:
                return []
            memory, config = await a0.memory_class().get(consolidator.agent), consolidator.config
            changed = bool(job and job.tells_of_change)
            close = await related.find(new_memory, area, self._ports(memory), after_change=changed)
            if close is None:
                return await original(consolidator, new_memory, area, *args, **kwargs)
            self._patches.count(CORRECTIONS, counter="acted" if close else "nothing_close")
            # A correction is often less like the old fact than the host demands. The ledger can undo it.
            config.replace_similarity_threshold = 0 if native_store(memory).has_history else LEAST_TO_REPLACE
            scores = {match.record.id: match.score for match in close[: config.max_llm_context_memories]}
            documents = await memory.db.aget_by_ids(list(scores))
            for document in documents:
                document.metadata[SCRATCH_KEY] = scores[document.metadata["id"]]
            return documents

        return find

    def _ports(self, memory: Any) -> Ports:
        return self._patches.ports(native_store(memory), self._patches.settings())

    def _analyze(self, original: Function) -> Function:
        async def analyze(consolidator: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
            _shown.set(shown := _texts(context.similar_memories))
            decision, job = await original(consolidator, context, *args, **kwargs), current_job()
            if not (job and job.is_retry):
                # A model that saw only part of the originals would leave the rest out of its merge.
                if not is_sound(decision, shown) or (job and job.prompt_was_cut):
                    self._patches.count(NAME, counter="unsound_decisions")
                elif not only_rewords(decision, context.new_memory, shown.values()):
                    return decision
            return replace(decision, action=type(decision.action).SKIP)

        return analyze


def _apply(original: Function) -> Function:
    async def apply(consolidator: Any, decision: Any, area: str, *args: Any, **kwargs: Any) -> Any:
        token = staged.set(change := Staged())
        try:
            applied = await original(consolidator, decision, area, *args, **kwargs)
        finally:
            staged.reset(token)
        if not (change.documents and applied):
            return applied
        targets = {text: key for key, text in updates_of(decision)}
        for document in change.documents:
            # The host lets the `updated_from` of an earlier update overwrite this one's.
            if key := targets.get(document.page_content):
                document.metadata["updated_from"] = key
        skipped = skipped_updates(decision, {document.page_content for document in change.documents})
        documents = [*change.documents, *(Document(text, metadata={"area": area}) for text in skipped)]
        memory, shown = await a0.memory_class().get(consolidator.agent), _shown.get() or {}
        _replaced.set({key: shown.get(key, text) for key, text in change.originals.items()})
        # No ids if the merge held something forgotten. The fact is then tried by itself.
        return [key for key in await memory.insert_documents(documents) if key]

    return apply


def _texts(documents: Sequence[Any]) -> Texts:
    return {document.metadata.get("id"): document.page_content for document in documents}
