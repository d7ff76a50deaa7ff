"""The steps of a recall, in order. One that names a hot patch runs only where that patch is on."""

from dataclasses import replace

from ..core.outcomes import Unavailable
from ..steps import Ports, Step, run
from . import keywords, query, render, retrieve, select
from .data import Recall

Steps = tuple[Step[Recall], ...]

CLEAN: Steps = (
    Step(query.repair),
    Step(query.mask, "secret_masking"),
)
FIT: Steps = (*CLEAN, Step(query.fit, "query_fit"))
ASK: Steps = (*FIT, Step(query.embed, "embed_once"))
FIND: Steps = (
    Step(retrieve.widen_areas, "tool_arguments"),
    Step(retrieve.search),
    Step(retrieve.drop_dissimilar),
    Step(retrieve.merge_queries),
    Step(keywords.add_waiting, "keyword_fallback"),
    Step(render.label, "background_marker"),
)
"""A recall extension that we do not recognise gets `ASK` and `FIND`, and does the rest itself."""

RECALL: Steps = (
    Step(query.compose),
    *ASK,
    *FIND,
    Step(select.post_filter),
    Step(select.cut),
    Step(render.render),
)

KEYWORD_RECALL: Steps = (
    Step(retrieve.widen_areas, "tool_arguments"),
    Step(keywords.search),
    Step(render.label, "background_marker"),
    Step(select.cut),
    Step(render.render),
    Step(keywords.say_so),
)
"""For a message whose recall failed, was skipped or is late."""

SEARCH: Steps = (*CLEAN, Step(retrieve.search))
"""For consolidation, the host's dashboard and other plugins: by meaning alone."""


async def load(recall: Recall, ports: Ports) -> Recall:
    """The agent's `memory_load`. It has no later chance, so it falls back to keywords at once."""
    recall = await run(CLEAN, recall, ports)
    try:
        recall = await run(
            (Step(retrieve.search), Step(keywords.add_waiting, "keyword_fallback")), recall, ports
        )
    except Unavailable as failure:
        if not can_fall_back(ports):
            raise
        note = f"{keywords.BY_KEYWORD} ({str(failure).rstrip('.')}.)"
        recall = replace(await keywords.search(recall, ports), notes=(note,))
    return await run((Step(render.note_background, "background_marker"),), recall, ports)


def can_fall_back(ports: Ports) -> bool:
    return "keyword_fallback" in ports.patches and ports.store.has_keywords
