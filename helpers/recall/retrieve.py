"""The steps that find candidates by their vectors."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, zip_longest

from ..core.text import well_formed
from ..steps import Ports
from ..store.protocol import SearchRequest
from .data import Candidate, Recall

BUILT_IN_AREAS = "area == 'main' or area == 'fragments'"
"""The filter of the host's block of memories."""


def widen_areas(recall: Recall, ports: Ports) -> Recall:
    """Models invent areas, and a memory that was saved to one would never be recalled."""
    sections = (
        replace(section, filter="area != 'solutions'") if section.filter == BUILT_IN_AREAS else section
        for section in recall.sections
    )
    return replace(recall, sections=tuple(sections))


async def search(recall: Recall, ports: Ports) -> Recall:
    exhaustive = ports.settings.exact_filter_enabled  # Also on a host that has come to do this itself.
    # An automatic recall keeps its near misses, to say why they were left out.
    threshold = 0 if recall.chat else recall.threshold or 0
    found = []
    for section in recall.sections:
        for position, query in enumerate(recall.queries):
            ports.count("exact_filter", "exact_filter" in ports.patches and bool(section.filter))
            request = SearchRequest(
                query.text, section.most_searched, threshold, section.filter, query.vector, exhaustive
            )
            found += [
                Candidate(hit.record, section.name, well_formed(hit.record.text), hit.score, query=position)
                for hit in await ports.store.nearest(request)
            ]
    return replace(recall, candidates=tuple(found))


async def add_watched(recall: Recall, ports: Ports) -> Recall:
    if not recall.watched or any(each.record.id == recall.watched for each in recall.candidates):
        return recall
    if not (record := await ports.store.scan(lambda memories: memories.get(recall.watched))):
        return recall
    searched = [
        each
        for each in recall.sections
        if not each.filter or ports.store.matcher(each.filter)(record.metadata)
    ]
    watched = Candidate(
        record, (searched or recall.sections)[0].name, record.text, dropped_by="rank" if searched else "area"
    )
    return replace(recall, candidates=(*recall.candidates, watched))


def drop_dissimilar(recall: Recall, ports: Ports) -> Recall:
    threshold = recall.threshold or 0
    return recall.dropping(
        lambda each: each.vector_score is not None and each.vector_score < threshold, "threshold"
    )


def merge_queries(recall: Recall, ports: Ports) -> Recall:
    merged = []
    for section in recall.sections:
        found = recall.kept(section)
        rankings = [[each for each in found if each.query == at] for at in range(len(recall.queries))]
        merged += interleave(rankings, section.most_searched)
    return recall.keeping(merged, "merge")


def interleave(rankings: Sequence[Sequence[Candidate]], limit: int) -> list[Candidate]:
    """Merge rankings whose scores cannot be compared: the first of each, then the second of each."""
    merged: dict[str, Candidate] = {}
    for candidate in filter(None, chain.from_iterable(zip_longest(*rankings))):
        merged.setdefault(candidate.record.id, candidate)
    return list(merged.values())[:limit]
