"""The steps of a recall, in order. One that names a hot patch runs only where that patch is on."""

from dataclasses import replace

from ..core.outcomes import Unavailable
from ..steps import Ports, Step, run
from . import budget, dates, earlier, evidence, keywords, pins, query, render, rerank, retrieve, select
from .data import Recall

Steps = tuple[Step[Recall], ...]


def _either(by_evidence: Steps, by_threshold: Steps) -> Step[Recall]:
    """The host's selection stands in where hybrid recall is off, or the store cannot rank."""

    async def find(recall: Recall, ports: Ports) -> Recall:
        if query.is_hybrid(ports):
            recall = await evidence.rank(recall, ports)
        return await run(by_evidence if recall.rankings else by_threshold, recall, ports)

    return Step(find)


CLEAN: Steps = (
    Step(query.repair),
    Step(query.mask, "secret_masking"),
)
FIT: Steps = (*CLEAN, Step(query.fit, "query_fit"))
ASK: Steps = (*FIT, Step(query.embed, "embed_once"))

BY_EVIDENCE: Steps = (
    Step(evidence.lift_hosts_defaults),
    Step(retrieve.drop_dissimilar),
    Step(evidence.gate),
    Step(evidence.drop_weak),
    Step(evidence.merge),
    Step(keywords.add_waiting, "keyword_fallback"),
    Step(pins.drop_pinned),
    Step(rerank.rerank),
    Step(budget.fold),
    Step(earlier.add, "corrections"),
    Step(budget.fill),
)
BY_THRESHOLD: Steps = (
    Step(retrieve.search),
    Step(retrieve.add_watched),
    Step(retrieve.drop_dissimilar),
    Step(retrieve.merge_queries),
    Step(keywords.add_waiting, "keyword_fallback"),
    Step(pins.drop_pinned),
    Step(rerank.rerank),
    Step(earlier.add, "corrections"),
)
FIND: Steps = (
    Step(retrieve.widen_areas, "tool_arguments"),
    _either(BY_EVIDENCE, BY_THRESHOLD),
)
ARRANGE: Steps = (
    Step(select.cut),
    Step(dates.newest_first, "hybrid_recall"),
    Step(render.label, "background_marker"),
)
"""A recall extension that we do not recognise gets `ASK`, `FIND` and `ARRANGE`, and does the rest itself."""

RECALL: Steps = (
    Step(query.compose),
    *ASK,
    *FIND,
    Step(render.label, "background_marker"),
    Step(select.post_filter),
    *ARRANGE,
    Step(render.render),
)

KEYWORD_RECALL: Steps = (
    Step(retrieve.widen_areas, "tool_arguments"),
    Step(keywords.search),
    Step(retrieve.add_watched),
    Step(pins.drop_pinned),
    Step(budget.fold, "hybrid_recall"),
    Step(select.cut),
    Step(budget.fill, "hybrid_recall"),
    *ARRANGE,
    Step(render.render),
    Step(keywords.say_so),
)
"""For a message whose recall failed, was skipped or is late."""

SEARCH: Steps = (*CLEAN, Step(retrieve.search))
"""For consolidation and other plugins: by meaning alone, so that their thresholds keep their meaning."""

LOOK_UP: Steps = (
    _either((Step(evidence.drop_unrelated), Step(evidence.merge)), (Step(retrieve.search),)),
    Step(keywords.add_waiting, "keyword_fallback"),
)


async def load(recall: Recall, ports: Ports) -> Recall:
    """For `memory_load` and the host's memory search. It falls back to keywords at once."""
    recall = await run(CLEAN, recall, ports)
    try:
        recall = await run(LOOK_UP, recall, ports)
    except Unavailable as failure:
        if not can_fall_back(ports):
            raise
        note = f"{keywords.BY_KEYWORD} ({str(failure).rstrip('.')}.)"
        recall = replace(await keywords.search(recall, ports), notes=(note,))
    notes = (Step(render.note_background, "background_marker"), Step(earlier.note, "corrections"))
    return await run(notes, recall, ports)


def can_fall_back(ports: Ports) -> bool:
    return "keyword_fallback" in ports.patches and ports.store.has_keywords
