"""Finds the memories that a new fact may repeat or correct. With none, no model has to be asked.

docs/remembering.md gives the reasons for the constants, which are cosines.
"""

from dataclasses import replace

import numpy as np

from ..core.redaction import redact
from ..core.text import well_formed
from ..steps import Ports
from ..store.protocol import Match, SearchRequest, relevance
from ..store.records import Embedded, Record
from . import wording

FRAME = "The user has a preference."
"""Most facts sound like this, which makes unrelated ones near. Its direction is left out of a comparison."""
CLOSE = 0.5
CLOSE_WITH_WORDS = 0.35
SHARED_WORDS = 1 / 3
"""Of the shorter text's."""
CLOSE_TO_A_CHANGE = 0.28
SEARCHED = 50
"""Knowledge files can hold many of the nearest."""
LEAST_LENGTH = 0.3
LONGEST_READ = 2000


async def stored_as(fact: str, area: str, ports: Ports) -> str:
    """The area that has this very text, or else `area`."""
    for other in (area,) if area == "solutions" else (area, "main"):
        if any(not is_knowledge(record) for record in await ports.store.find_text(other, fact)):
            return other
    return area


async def find(fact: str, area: str, ports: Ports, *, after_change: bool = False) -> list[Match] | None:
    """Nearest first, in every area that is recalled with `area`. None where the store gives no vectors."""
    masked = well_formed(redact(fact, ports.secrets()).text if "secret_masking" in ports.patches else fact)
    if not ((vector := await ports.store.embed(masked)) and (frame := await ports.store.embed(FRAME))):
        return None
    subject, length = _without(vector, frame)
    areas = "area == 'solutions'" if area == "solutions" else "area != 'solutions'"
    least = relevance(CLOSE_TO_A_CHANGE * length)
    found = await ports.store.nearest(SearchRequest("", SEARCHED, least, areas, subject))
    words, is_change = _subject_words(fact), after_change or wording.tells_of_change(fact)

    def is_close(match: Match) -> bool:
        # The memory's vector still holds its share of the frame, which is taken to be like the fact's.
        cosine = (2 * (match.score or 0) - 1) / length
        if is_change or cosine >= CLOSE:
            return True
        others = _subject_words(match.record.text)
        least_shared = max(1, SHARED_WORDS * min(len(words), len(others)))
        return cosine >= CLOSE_WITH_WORDS and len(words & others) >= least_shared

    close = [match for match in found if not is_knowledge(match.record) and is_close(match)]
    return close if _is_open_question(masked, [match.record for match in close]) else []


def is_knowledge(record: Record) -> bool:
    """A knowledge file owns its chunks, and deletes them when it changes."""
    return bool(record.metadata.get("knowledge_source")) and "consolidation_action" not in record.metadata


def _subject_words(text: str) -> set[str]:
    return set(wording.stems(text[:LONGEST_READ])).difference(wording.stems("project"))


def _without(vector: Embedded, frame: Embedded) -> tuple[Embedded, float]:
    """What is left of `vector` at right angles to `frame`, and how long that was."""
    if vector.dimension == frame.dimension:
        rest = vector.vectors - (vector.vectors @ frame.vectors.T) * frame.vectors
        if (length := float(np.linalg.norm(rest))) >= LEAST_LENGTH:
            return replace(vector, vectors=rest / np.float32(length), as_given=None), length
    return vector, 1.0


def _is_open_question(fact: str, close: list[Record]) -> bool:
    """A fact that was memorized before has been weighed against what is older than it."""
    others = [record for record in close if record.text != fact]
    weighed = [_date(each) for each in close if each.text == fact and each.metadata.get("area") != "main"]
    return any(_date(record) >= max(weighed, default="") for record in others)


def _date(record: Record) -> str:
    return str(record.metadata.get("edited_at") or record.metadata.get("timestamp") or "")
