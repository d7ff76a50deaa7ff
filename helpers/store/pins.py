"""A pin, as it lies in its memory's metadata."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from zlib import crc32

from .records import Record, to_bytes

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


def correcting(heir: Record, pinned: Sequence[Record], replaced: Sequence[Record]) -> Record:
    """Marks what a model wrote in place of pinned memories, or of a marked one. The mark pins nothing."""
    marks = {key: crc for record in replaced for key, crc in _marks(record).items()}
    marks |= {record.id: _crc(record) for record in pinned if record.text != heir.text}
    return replace(heir, metadata=heir.metadata | {PIN: {"corrects": marks}}) if marks else heir


def corrects(heir: Record, pinned: Record) -> bool:
    """False once the pinned text has been edited."""
    return _marks(heir).get(pinned.id) == _crc(pinned)


def _marks(record: Record) -> dict[str, int]:
    found = record.metadata.get(PIN)
    return marks if isinstance(found, dict) and isinstance(marks := found.get("corrects"), dict) else {}


def _crc(record: Record) -> int:
    return crc32(to_bytes(record.text))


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
