"""Why a memory is in the prompt or not, in plain words, and what would change that."""

from dataclasses import dataclass
from math import floor

from ..store.protocol import HOSTS_THRESHOLD
from .data import Candidate, Recall

PIN = "Pin it to have it in every prompt."
THRESHOLD = "memory_recall_similarity_threshold"
_OF_THE_HOST = "in the Memory plugin's settings"


@dataclass(frozen=True, slots=True)
class Reason:
    reason: str
    advice: str = ""
    setting: str = ""
    """The key that the advice names: one of ours, or of the `_memory` plugin."""


RECALL_IS_OFF = Reason(
    "Automatic recall is switched off.",
    f"Switch on memory_recall_enabled {_OF_THE_HOST}, and that plugin itself.",
    "memory_recall_enabled",
)
NO_SEARCH = Reason(
    "The store cannot be searched by meaning just now, and nothing stands in for that.",
    "Mend the embedding model. With keyword_fallback_enabled and the ledger on, keywords stand in.",
    "keyword_fallback_enabled",
)
PIN_DOES_NOT_FIT = Reason(
    "It is pinned, but does not fit in the pins' budget, and recall left it out too.",
    "Raise pins_budget_chars, or unpin another.",
    "pins_budget_chars",
)
WAITING = Reason(
    "It is still waiting for its vector, so only its words can find it, and too few are in the question.",
    "It gets its vector soon after Agent Zero has loaded the store and the embedding model answers.",
)


def reason_for(candidate: Candidate, recall: Recall) -> Reason:
    kind = "solutions" if candidate.record.metadata.get("area") == "solutions" else "memories"
    match candidate.dropped_by:
        case None if candidate.is_named:
            return Reason("It holds an identifier, path or address of the question.")
        case None:
            return Reason("It was found by keyword." if candidate.by_keyword else "It matches the question.")
        case "pinned":
            return Reason("It is pinned, so it is in every prompt.")
        case "no_need":
            return _below_the_evidence("No memory matches clearly, so the question gets none.", candidate)
        case "weak" if candidate.stands_out:
            return _below_the_evidence("Other memories match much better.", candidate)
        case "weak":
            return _below_the_evidence("It matches no better than unrelated memories do.", candidate)
        case "threshold":
            reason = f"Its score is below the similarity threshold of {recall.threshold:g}."
            return Reason(reason, f"Lower {THRESHOLD} {_to_admit(candidate)}. Or pin it.", THRESHOLD)
        case "rank" if not recall.queries:
            advice = "Lower keyword_fallback_floor if it has some. Or pin it."
            return Reason("It has too few of the question's words.", advice, "keyword_fallback_floor")
        case "rank" if recall.rankings:
            return Reason("It is far down the ranking: many memories match better.", PIN)
        case "rank" | "merge":
            return _beyond("a search looks at", f"memory_recall_{kind}_max_search")
        case "max_result":
            return _beyond("a prompt may hold", f"memory_recall_{kind}_max_result")
        case "duplicate":
            return Reason("A newer memory says the same, and stands for both.")
        case "budget":
            advice = "Raise recall_budget_chars. Or pin it."
            return Reason("Better matches used up the budget.", advice, "recall_budget_chars")
        case "area":
            reason = f"Recall does not search its area, {candidate.record.metadata.get('area')!r:.60}."
            return Reason(reason, "Switch on tool_arguments_enabled. Or pin it.", "tool_arguments_enabled")
        case "post_filter":
            advice = f"Switch off memory_recall_post_filter {_OF_THE_HOST}. Or pin it."
            return Reason("The utility model judged it irrelevant.", advice, "memory_recall_post_filter")
    return Reason("Agent Zero's own recall left it out.", PIN)


def _below_the_evidence(reason: str, candidate: Candidate) -> Reason:
    blunt = f"Or set {THRESHOLD} {_to_admit(candidate)}, which lets in much else too."
    return Reason(reason, f"{PIN} {blunt}", THRESHOLD)


def _to_admit(candidate: Candidate) -> str:
    """Never the host's default, at which evidence decides instead."""
    highest = floor((candidate.vector_score or 0) * 100) / 100
    return f"to {highest - 0.01 * (highest == HOSTS_THRESHOLD):.2f} {_OF_THE_HOST}"


def _beyond(limit: str, setting: str) -> Reason:
    advice = f"Raise {setting} {_OF_THE_HOST}. Or pin it."
    return Reason(f"More memories match better than {limit}.", advice, setting)
