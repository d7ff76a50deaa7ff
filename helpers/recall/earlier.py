"""The steps that answer "where was it before?" with what a memory replaced."""

import re
from dataclasses import replace
from datetime import datetime

from ..core.redaction import redact
from ..core.text import head_and_tail
from ..steps import Ports
from . import dates
from .data import Recall

LONGEST = 250
MOST_ASKED = 10
HINT = "Some of these replaced an earlier fact. To see it, search again with `previously` in the query."
_PAST = re.compile(
    r"\b(?:previous(?:ly)?|former(?:ly)?|originally|use[d]? to|in the past|früher|vorher|zuvor|bisher|antes|"
    r"anteriormente|auparavant|раньше|(?:was|were|did|had)\b[^.?!]{0,80}\b(?:before|earlier|prior|old|first))\b"
    r"|\bbefore\W*$|以前|之前",
    re.IGNORECASE,
)
_PAST_IN_A_QUERY = re.compile(r"\b(?:before|earlier|prior|old|original|history|past|was|were)\b", re.I)


async def add(recall: Recall, ports: Ports) -> Recall:
    """Only for a message about the past. Any other gets the corrected fact alone."""
    if not (recall.message and _PAST.search(head_and_tail(recall.message.typed, 2000))):
        return recall
    earlier = await _earlier(recall, ports)
    told = (
        replace(each, text=f"{each.text} (Earlier: {earlier[each.record.id]})")
        if each.record.id in earlier
        else each
        for each in recall.kept()
    )
    return recall.keeping(told, "")


async def note(recall: Recall, ports: Ports) -> Recall:
    """For `memory_load`, whose memories must stay as they are stored."""
    if not (earlier := await _earlier(recall, ports)):
        return recall
    query = head_and_tail(recall.queries[0].text, 2000)
    is_asked = _PAST.search(query) or _PAST_IN_A_QUERY.search(query)
    notes = [f"Memory {key}, earlier: {text}" for key, text in earlier.items()] if is_asked else [HINT]
    return replace(recall, notes=(*recall.notes, *notes))


async def _earlier(recall: Recall, ports: Ports) -> dict[str, str]:
    """Not called untrue, since a merge or an update may only have added to it."""
    ids = [each.record.id for each in recall.kept()[:MOST_ASKED]]
    if not (found := await ports.store.superseded(ids) if ids else {}):
        return {}
    zone, secrets = dates.zone_of(ports), ports.secrets()
    return {
        key: "; ".join(
            f"until {datetime.fromtimestamp(each.until, zone):%Y-%m-%d} it said "
            f"“{head_and_tail(redact(each.record.text, secrets).text, LONGEST)}”"
            for each in versions
        )
        for key, versions in found.items()
    }
