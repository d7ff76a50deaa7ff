"""A pin, as it lies in its memory's metadata."""

from dataclasses import asdict, dataclass, replace

from .records import Record

PIN = "memory_pin"
PIN_IN_JSON = f'"{PIN}":'
_ORIGINALS = ("consolidated_from", "replaced_memories", "updated_from")
"""Where the host's consolidation notes the memories that a new one stands for."""


@dataclass(frozen=True, slots=True)
class Pin:
    by: str
    """`user`, `agent`, or `merge` for one that stock carried over when it rewrote a pinned memory."""
    at: str
    everywhere: bool = False
    saved: bool = False
    """The memory was saved for this pin, and so goes when the pin is undone."""


def with_pin(record: Record, pin: Pin | None) -> Record:
    """A pin names its memory. The host draws each id at random, so no model can write one that counts."""
    metadata = {key: value for key, value in record.metadata.items() if key != PIN}
    return replace(record, metadata=metadata | {PIN: {"id": record.id, **asdict(pin)}} if pin else metadata)


def pin_of(record: Record) -> Pin | None:
    found = record.metadata.get(PIN)
    if not (isinstance(found, dict) and isinstance(key := found.get("id"), str)):
        return None
    at = str(found.get("at") or "")
    if key == record.id:
        by = "user" if found.get("by") == "user" else "agent"
        return Pin(by, at, by == "user" and found.get("everywhere") is True, found.get("saved") is True)
    originals = map(record.metadata.get, _ORIGINALS)
    is_heir = any(key in named if isinstance(named, list) else key == named for named in originals)
    return Pin("merge", at) if is_heir else None
