"""The steps that rank by vectors and words together, and keep what the evidence supports.

Scores are in spreads (see `store/calibration.py`). docs/recall.md gives the reasons for the constants.
"""

from dataclasses import replace
from math import inf

from ..core.text import head_and_tail
from ..steps import Ports
from ..store.protocol import HOSTS_THRESHOLD, Ranked, Ranking, RankRequest, relevance
from .data import CANDIDATES, Candidate, Recall, Section
from .keywords import LONGEST_READ

NEEDED = 4.5
CROWDING_WEIGHT = 0.9
"""Under a model that puts all texts close together, a true match stands out by fewer spreads."""
SHARE_WEIGHT = 2.0
PERSONAL_WEIGHT = 5.0
MOST_PERSONAL = 0.7
"""Its weight stays below `NEEDED`, so the store must give some of the evidence."""
STANDALONE = 1.5
WINDOW = 7.0
LEAST_OF_BEST = 0.25
BESIDE_NAMED = 2
PREPARATION_SHARE = 0.4
"""Of the deadline."""
HOSTS_COUNTS = {"memories": (12, 5), "solutions": (8, 3)}


async def rank(recall: Recall, ports: Ports) -> Recall:
    """One search for all sections. It leaves `rankings` empty where the store cannot rank yet."""
    store, sections = ports.store, recall.sections
    filters = [section.filter for section in sections]
    condition = filters[0] if len(filters) == 1 else " or ".join(f"({each})" for each in filters)
    limit = max(CANDIDATES, *(section.most_searched for section in sections))
    patience = PREPARATION_SHARE * ports.settings.recall_deadline_sec
    queries = [replace(each, vector=each.vector or await store.embed(each.text)) for each in recall.queries]
    recall, rankings, candidates = replace(recall, queries=tuple(queries)), [], []
    for position, query in enumerate(queries):
        typed = recall.message.typed if recall.message and not position else ""
        words = f"{typed}\n{query.text}" if recall.prepares_query else typed or query.text
        ranking = query.vector and await store.rank(
            RankRequest(
                query.text,
                query.vector,
                head_and_tail(words, LONGEST_READ),
                limit,
                condition,
                recall.watched,
                patience,
            )
        )
        if not ranking:
            return recall
        rankings.append(ranking)
        candidates += [_candidate(each, _section_of(each, sections), position) for each in ranking.ranked]
    ports.count("hybrid_recall", bool(rankings))
    return replace(recall, rankings=tuple(rankings), candidates=tuple(candidates))


def lift_hosts_defaults(recall: Recall, ports: Ports) -> Recall:
    """Evidence and the budget take the place of those of the host's settings that the user has left alone."""

    def lifted(section: Section) -> Section:
        searched, kept = HOSTS_COUNTS.get(section.name, (None, None))
        reads_all = recall.post_filters and not is_budgeted(section)  # The utility model would get them all.
        return replace(
            section,
            most_searched=CANDIDATES
            if section.most_searched == searched and not reads_all
            else section.most_searched,
            most_kept=None if section.most_kept == kept else section.most_kept,
        )

    threshold = None if recall.threshold == HOSTS_THRESHOLD else recall.threshold
    return replace(recall, sections=tuple(map(lifted, recall.sections)), threshold=threshold)


def is_budgeted(section: Section) -> bool:
    """False where the user has chosen how many memories it holds."""
    return section.name not in HOSTS_COUNTS or section.most_kept in (HOSTS_COUNTS[section.name][1], None)


def gate(recall: Recall, ports: Ports) -> Recall:
    """A message that needs nothing gets nothing. The second query reads it as a follow-up."""
    if recall.threshold is not None:
        return recall
    passed = [_need(recall, ranking) >= NEEDED for ranking in recall.rankings]
    if not (passed[0] or recall.rankings[0].is_identified) and recall.rankings[0].standalone > STANDALONE:
        passed = [False] * len(passed)
    passed[0] |= recall.rankings[0].is_identified
    return recall.dropping(lambda each: not passed[each.query], "no_need")


def drop_weak(recall: Recall, ports: Ports) -> Recall:
    """Sharp evidence keeps few memories, and diffuse evidence many."""
    if recall.threshold is not None:
        return recall
    bars = [*map(_bar, recall.rankings)]
    recall = recall.dropping(lambda each: not (each.is_named or _reaches(each, bars[each.query])), "weak")
    if not recall.rankings[0].is_identified:
        return recall
    others = sorted(
        (each for each in recall.kept() if not each.is_named), key=lambda each: -(each.rank_score or 0)
    )
    beyond = {id(each) for each in others[BESIDE_NAMED:]}
    return recall.dropping(lambda each: id(each) in beyond, "weak")


def drop_unrelated(recall: Recall, ports: Ports) -> Recall:
    """For a search on request: what its threshold admits and, unless that was raised, what evidence does."""
    threshold, [ranking] = recall.threshold or 0, recall.rankings
    by_evidence = threshold <= HOSTS_THRESHOLD and (
        _need(recall, ranking) >= NEEDED or recall.rankings[0].is_identified
    )
    bar = _bar(ranking) if by_evidence else inf

    def is_related(each: Candidate) -> bool:
        return each.is_named or _reaches(each, bar) or (each.vector_score or 0) >= threshold

    return recall.dropping(lambda each: not is_related(each), "threshold")


def merge(recall: Recall, ports: Ports) -> Recall:
    """Named memories first, then by how far each is behind the best of its own query."""
    bests = [*map(_best, recall.rankings)]

    def behind(each: Candidate) -> tuple[bool, bool, float]:
        score = -inf if each.rank_score is None else each.rank_score
        return not (each.is_named and not each.query), not each.stands_out, bests[each.query] - score

    merged: dict[str, Candidate] = {}
    for candidate in sorted(recall.kept(), key=behind):
        merged.setdefault(candidate.record.id, candidate)
    recall = recall.keeping(merged.values(), "merge")
    return recall.keeping_each(lambda section: section.most_searched, "merge")


def _need(recall: Recall, ranking: Ranking) -> float:
    # A search on request, or a query that the utility model wrote, is known to be about the user's matters.
    personal = ranking.personal if recall.message and not recall.prepares_query else inf
    share = max((each.word_share for each in ranking.ranked if not each.left_out), default=0)
    # A memory that holds nearly all of many rare words is evidence by itself, whatever the vectors say.
    words = max(SHARE_WEIGHT * share, share**3 * sum(ranking.weights.values()))
    nearness = ranking.above_chance + CROWDING_WEIGHT * ranking.crowding
    return nearness + words + PERSONAL_WEIGHT * min(personal, MOST_PERSONAL)


def _best(ranking: Ranking) -> float:
    return max((each.score or 0 for each in ranking.ranked if each.stands_out), default=0)


def _bar(ranking: Ranking) -> float:
    best = _best(ranking)
    return min(best, max(best - WINDOW, LEAST_OF_BEST * best))


def _reaches(candidate: Candidate, bar: float) -> bool:
    return candidate.stands_out and (candidate.rank_score or 0) >= bar


def _section_of(ranked: Ranked, sections: tuple[Section, ...]) -> Section:
    is_solution = ranked.record.metadata.get("area") == "solutions"
    return next((each for each in sections if (each.name == "solutions") == is_solution), sections[0])


def _candidate(ranked: Ranked, section: Section, query: int) -> Candidate:
    return Candidate(
        ranked.record,
        section.name,
        ranked.record.text,
        vector_score=None if ranked.cosine is None else relevance(ranked.cosine),
        keyword_score=ranked.word_share or None,
        rank_score=ranked.score,
        stands_out=ranked.stands_out,
        is_named=ranked.is_named,
        by_keyword=ranked.by_keyword,
        passages=ranked.passages,
        position=ranked.position,
        query=query,
        dropped_by=ranked.left_out,
    )
