"""When each memory was learned, and the step that puts the newer first."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from itertools import chain
from math import inf

from ..steps import Ports
from .data import Candidate, Recall

_PRECISIONS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S")


def newest_first(recall: Recall, ports: Ports) -> Recall:
    """Nothing short of a language model tells which memories conflict, so all are in this order."""
    zone = zone_of(ports)
    ordered = sorted(recall.kept(), key=lambda each: age_order(each, zone), reverse=True)
    return replace(recall.keeping(ordered, ""), is_newest_first=True)


def age_order(candidate: Candidate, zone: tzinfo = UTC) -> tuple[float, int]:
    """Greater for the newer. The host's dates have whole seconds, and the order of writing decides ties."""
    moment = moment_of(candidate, zone)
    return moment.timestamp() if moment else -inf, candidate.position


def zone_of(ports: Ports) -> tzinfo:
    """The user's time zone, in which the host's older dates were written without saying so."""
    return datetime.fromisoformat(ports.store.timestamp()).tzinfo or UTC


def moment_of(candidate: Candidate, zone: tzinfo) -> datetime | None:
    metadata = candidate.record.metadata
    try:
        moment = datetime.fromisoformat(str(metadata.get("edited_at") or metadata.get("timestamp")))
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    except (ValueError, OverflowError):
        return None


def spellings(moments: Iterable[datetime]) -> dict[datetime, str]:
    """For each, the day, and as much of the time as tells it from the others."""
    forms = {moment: [moment.strftime(form) for form in _PRECISIONS] for moment in moments}
    counts = Counter(chain.from_iterable(forms.values()))
    return {
        moment: next((each for each in own if counts[each] == 1), own[-1]) for moment, own in forms.items()
    }
