"""Memories that matter to questions that share no word with them, found by English phrases."""

import re
from collections.abc import Iterable

from ..store.pins import pin_of
from ..store.records import Record

LONGEST = 300
MOST_OF_A_KIND = 3
_USER = r"(?:the )?user"
_PHRASES = {
    "name": rf"(?:my|{_USER}['’]?s?) (?:\w+ )?name(?: is|:)|call me|{_USER} (?:is (?:called|named)|goes by)"
    r"|(?:prefers|wants|likes) to be (?:called|addressed)",
    "health": r"allerg\w+|anaphyla\w+|intoleran\w+|diabet\w+|asthma\w*|epilep\w+|co?eliac|pregnant|medication"
    r"|blood pressure|wheelchair|gluten|vegan|vegetarian|halal|kosher",
    "standing instruction": r"^(?:please )?(?:always|never|do not|don't)|from now on"
    r"|(?:should|must|to) (?:always|never)"
    r"|(?:always|never) (?:answer|reply|respond|use|write|ask)"
    rf"|{_USER} (?:always )?(?:prefers|wants) (?:\w+ ){{0,2}}(?:answers|replies|responses)",
}
_KINDS = {kind: re.compile(rf"\b(?:{phrases})(?!\w)", re.IGNORECASE) for kind, phrases in _PHRASES.items()}


def suggest(memories: Iterable[Record]) -> list[tuple[str, Record]]:
    """Each with its kind, the newest of a kind first."""
    found: dict[str, list[Record]] = {kind: [] for kind in _KINDS}
    for record in memories:
        is_fact = record.metadata.get("area") != "solutions" and not record.metadata.get("knowledge_source")
        if is_fact and len(record.text) <= LONGEST and not pin_of(record):
            kind = next((kind for kind, phrases in _KINDS.items() if phrases.search(record.text)), None)
            if kind:
                found[kind].append(record)
    return [(kind, record) for kind, records in found.items() for record in newest(records)[:MOST_OF_A_KIND]]


def newest(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=lambda record: str(record.metadata.get("timestamp") or ""), reverse=True)
