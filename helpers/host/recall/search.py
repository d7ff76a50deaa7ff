"""The one wrapper on each host function that takes part in a search."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from ...core.outcomes import PlainError
from ...core.text import unexpandable
from ...guards.work import Work, current_work
from ...recall import pipeline, render
from ...recall.data import Candidate, Message, Query, Recall, Section
from ...steps import Ports, run
from ...store.filters import compile_checked
from .. import a0, tools
from ..hot_patches import HotPatches
from ..registry import Function, Patch
from ..stores.handle import Handle
from ..stores.native_stores import StockStore, native_store, searches_by_vector
from .own import FILTERS

FAULT = "A search misses memories, sends secrets to the embedder, and finds nothing while that is down."
PROMPTS = [f"agent.system.{name}.md" for name in FILTERS]


@dataclass(eq=False)
class RecallWork(Work):
    """What a recall extension of the host's needs from one of its searches to the next."""

    message: Message | None = None
    memory_settings: dict[str, Any] = field(default_factory=dict)
    asked: dict[str, Recall] = field(default_factory=dict)
    """By the host's query. A limit may be learned in the first search, and the second must ask the same."""
    searches: list[Recall] = field(default_factory=list)
    returned: Any = None
    """What its `search_memories` returned. Newer hosts return their blocks."""


class Searches:
    def __init__(self, patches: HotPatches) -> None:
        self._patches = patches

    def patches(self) -> Sequence[Patch]:
        def wrap(optional: bool, **wrappers: Function) -> Patch:
            return Patch("recall_pipeline", FAULT, a0.memory_class, wrappers, optional=optional)

        return (
            wrap(False, search_similarity_threshold=partial(self._search, scored=False)),
            wrap(True, search_similarity_threshold_with_scores=partial(self._search, scored=True)),
            wrap(True, embed_query=self._embed_query),
            self._patches.wrap("filter_errors", a0.memory_class, _get_comparator=self._get_comparator),
            self._patches.wrap(
                "background_marker", lambda: a0.module("agent").Agent, parse_prompt=self._parse_prompt
            ),
        )

    def _search(self, original: Function, *, scored: bool) -> Function:
        async def search(
            memory: Any, query: str, limit: int, threshold: float, filter: str = "", *more: Any, **newer: Any
        ) -> Any:
            def hosts_own(*known: Any) -> Any:
                return original(memory, *known, *more, **newer)

            if not ((settings := self._patches.settings()) and isinstance(query, str)):
                return await hosts_own(query, limit, threshold, filter)
            work, given = None if scored else _recall_work(), newer.get("embedding")
            active = self._patches.active(settings)
            is_look_up = not (scored or work) and bool(tools.running("load") or _is_hosts_dashboard())
            needs_ours = (
                given is not None
                or (filter and "exact_filter" in active)
                or (work and "embed_once" in active)
                or ((work or is_look_up) and "hybrid_recall" in active)
            )
            has_unknown = more or newer.keys() - {"embedding"}
            is_ours = needs_ours and not has_unknown and searches_by_vector(memory.db)
            store = native_store(memory) if is_ours else native_store(memory, search=hosts_own)
            ports = self._patches.ports(store, settings)
            asked = Query(query, None if given is None else await store.given(given))
            recall = Recall((Section(filter, filter, limit, limit),), threshold, queries=(asked,))
            if work:
                recall = await _for_hosts_recall(recall, ports, work)
            elif is_look_up:
                recall = await pipeline.load(recall, ports)
                tools.add_notes("load", recall.notes)
            else:
                recall = await run(pipeline.SEARCH, recall, ports)
            return [
                (_document(store, each), each.score) if scored else _document(store, each)
                for each in recall.kept()
            ]

        return search

    def _embed_query(self, original: Function) -> Function:
        """Newer hosts embed one query themselves, so it is the one with both the question and the history."""

        async def embed_query(memory: Any, query: str, *args: Any, **kwargs: Any) -> Any:
            work, ports = _recall_work(), self._patches.ports(native_store(memory), self._patches.settings())
            recall = Recall((), message=work.message if work else None, queries=(Query(query),))
            fitted = (await run(pipeline.FIT, recall, ports)).queries[-1].text
            with memory.db.hearing_embedder() if isinstance(memory.db, Handle) else nullcontext():
                return await original(memory, fitted, *args, **kwargs)

        return embed_query

    def _get_comparator(self, original: Function) -> Function:
        def get_comparator(condition: str, *args: Any, **kwargs: Any) -> Any:
            try:
                return compile_checked(condition, original, *args, **kwargs)
            except PlainError:
                self._patches.count("filter_errors")
                raise

        return get_comparator

    def _parse_prompt(self, original: Function) -> Function:
        """Here and not in a step, because newer hosts fill the template after their recall has ended."""

        def parse_prompt(agent: a0.Agent, _prompt_file: str, **variables: Any) -> Any:
            if _prompt_file not in PROMPTS:
                return original(agent, _prompt_file, **variables)
            texts = {name: unexpandable(text) for name, text in variables.items() if isinstance(text, str)}
            block = original(agent, _prompt_file, **variables | texts)
            marked = render.as_background(block, texts.values()) if isinstance(block, str) else block
            self._patches.count("background_marker", marked is not block)
            return marked

        return parse_prompt


def _recall_work() -> RecallWork | None:
    work = current_work.get()
    return work if isinstance(work, RecallWork) else None


def _is_hosts_dashboard() -> bool:
    """Its handler is loaded by path and cannot be wrapped, so the request tells it from another plugin's."""
    flask = a0.module("flask")
    return bool(flask.has_request_context() and flask.request.path.endswith("/_memory/memory_dashboard"))


async def _for_hosts_recall(recall: Recall, ports: Ports, work: RecallWork) -> Recall:
    if (text := recall.queries[0].text) not in work.asked:
        work.asked[text] = await run(pipeline.ASK, replace(recall, message=work.message), ports)
    # The host cuts what it gets, so it must get no more than it keeps: the best are not the first.
    [section], kind = (
        recall.sections,
        "solutions" if recall.sections[0].filter == FILTERS["solutions"] else "memories",
    )
    if not work.memory_settings.get("memory_recall_post_filter"):
        section = replace(
            section,
            most_kept=int(
                work.memory_settings.get(f"memory_recall_{kind}_max_result", section.most_searched)
            ),
        )
    asked = replace(recall, sections=(section,), message=work.message, queries=work.asked[text].queries)
    recall = await run((*pipeline.FIND, *pipeline.ARRANGE), asked, ports)
    work.searches.append(recall)
    return recall


def _document(store: StockStore, candidate: Candidate) -> Any:
    document = store.document(candidate.record)
    if candidate.labelled == document.page_content:
        return document
    return type(document)(page_content=candidate.labelled, metadata=document.metadata)
