"""The step that lets the reranker reorder the best candidates. It adds none, and drops none."""

from collections.abc import Mapping
from dataclasses import replace

from ..core.events import Counted, Noted
from ..core.outcomes import Unavailable
from ..core.text import head_and_tail
from ..steps import Ports
from ..store.passages import LONG_TEXT
from .budget import excerpt
from .data import Candidate, Recall

MOST = 20
"""Ten gain less, and thirty no more: see docs/benchmarks/reranker.md."""
LONGEST_READ = 1000
"""Characters. The model reads less than this, and its tokenizer would go through all."""


async def rerank(recall: Recall, ports: Ports) -> Recall:
    if not (ports.settings.reranker_enabled and ports.rerank and recall.message and recall.queries):
        return recall
    places = [at for at, each in enumerate(recall.candidates) if _may_move(each)][:MOST]
    if len(places) < 2:
        return recall
    question = recall.queries[0].text if recall.prepares_query else recall.message.typed
    best, weights = (
        [recall.candidates[at] for at in places],
        recall.rankings[0].weights if recall.rankings else {},
    )
    texts = await ports.compute(
        lambda: [_as_read(each, weights) for each in best], sum(len(each.text) for each in best)
    )
    try:
        scores = await ports.rerank(head_and_tail(question, LONGEST_READ), texts, ports.settings)
    except Unavailable as failure:
        ports.events.emit(Counted("reranker", "fell_back"))
        ports.events.emit(Noted("reranker", {"last_fallback": str(failure)}))
        return replace(recall, reranking=f"Not reranked: {failure}.")
    ports.events.emit(Counted("reranker", "reranked"))
    best_first = sorted(zip(places, scores, strict=True), key=lambda pair: -pair[1])
    candidates = list(recall.candidates)
    for place, (source, _) in zip(places, best_first, strict=True):
        candidates[place] = recall.candidates[source]
    return replace(recall, candidates=tuple(candidates), reranking="Ranked by the reranker.")


def _may_move(candidate: Candidate) -> bool:
    """An identifier wins, and a follow-up's memories answer a message that the model is not shown."""
    return not (candidate.dropped_by or candidate.is_named or candidate.query)


def _as_read(candidate: Candidate, weights: Mapping[str, float]) -> str:
    """The model reads only a text's start, and a long memory may have been found by its end."""
    text = candidate.text
    return (
        excerpt(text, candidate.passages, weights, ())
        if len(text) > LONG_TEXT and weights
        else text[:LONGEST_READ]
    )
