"""When each memory was learned, and the step that puts the newer first."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime, tzinfo
from math import inf

from ..steps import Ports
from .data import Candidate, Recall

_PRECISIONS = ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S")


def newest_first(recall: Recall, ports: Ports) -> Recall:
    """Nothing short of a language model tells which memories conflict, so all are in this order."""
    zone = zone_of(ports)
    ordered = sorted(recall.kept(), key=lambda each: (each.is_named, age_order(each, zone)), reverse=True)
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


def spelled(moment: datetime, among: Sequence[datetime]) -> str:
    """The day, and as much of the time as tells it from the others."""
    others = [other for other in among if other != moment]
    telling = (
        form for form in _PRECISIONS if all(f"{other:{form}}" != f"{moment:{form}}" for other in others)
    )
    return moment.strftime(next(telling, _PRECISIONS[-1]))
