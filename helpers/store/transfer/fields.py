"""From an object or a row, whatever its keys are called, to a memory."""

import hashlib
import re
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from ..details import Details
from ..records import EDITED_AT, Record, recalled_area, to_bytes
from .dates import is_to_come, timestamp
from .source import BadRecord

# In each, the first that a file has counts.
TEXT = ("text", "content", "memory", "fact", "note", "memories", "facts", "notes")
CREATED = (
    "created_at",
    "timestamp",
    "created",
    "created_on",
    "created_time",
    "date",
    "date_added",
    "date_created",
    "created_date",
    "added",
)
UPDATED = ("updated_at", "updated", "last_updated", "modified")
# The dashboard repeats these beside the metadata, filled in and in the browser's time zone.
_SHOWN_BY_DASHBOARD = ("area", "timestamp", "tags", "knowledge_source", "source_file")
_KNOWN = {name.replace("_", ""): name for name in (*TEXT, *CREATED, *UPDATED, "id", "area", "metadata")}


@lru_cache(256)
def known_name(typed: str) -> str | None:
    """`Created At` and `createdAt` are `created_at`."""
    return _KNOWN.get(re.sub(r"[\W_]", "", typed).lower())


def first_of(names: Iterable[str], present: Collection[str]) -> str | None:
    return next((name for name in names if name in present), None)


def derived_id(area: object, text: str, details: Details = frozenset()) -> str:
    """From the content, so that importing the file again adds nothing. `details` tell twins apart."""
    return hashlib.sha256(to_bytes(f"{area}\0{text}{sorted(details) or ''}")).hexdigest()[:16]


def is_exported(record: Record) -> bool:
    """A store repeats each id in the metadata."""
    return bool(record.metadata.get("id") == record.id)


def record_of(value: Any, line: int, day_first: bool | None) -> Record:
    if not isinstance(value, dict):
        raise BadRecord(line, 'a memory must be an object, such as {"text": "..."}')
    text_key = _key(value, TEXT)
    text = value.pop(text_key, None)
    key, metadata = value.pop(_key(value, ["id"]), None), value.pop(_key(value, ["metadata"]), None)
    if not isinstance(text, str):
        raise BadRecord(line, 'a memory needs "text" (or "content" or "memory") as a string')
    if not isinstance(metadata, dict | None):
        raise BadRecord(line, '"metadata" must be an object')
    repeated = _SHOWN_BY_DASHBOARD if metadata and text_key == "content" else ()
    metadata = metadata or {}
    metadata |= {name: item for name, item in value.items() if name not in metadata and name not in repeated}
    if lacks_id := key in (None, ""):  # An export has it in both places.
        key = metadata.get("id")
    is_typed = not key or metadata.get("id") != key  # An exported memory comes back as it was.
    if is_typed or lacks_id or not metadata.get("area"):
        _fill_in_area(metadata, line)
        _fill_in_dates(metadata, line, day_first)
    if is_typed and not text.strip():
        raise BadRecord(line, "its text is empty")
    if key in (None, ""):
        key = derived_id(metadata["area"], text)
    if is_typed:  # As a question will be typed, whatever an editor or a web page made of it.
        text = normalize("NFC", text).replace("\xa0", " ").strip()
    return Record(str(key) if type(key) is int else key, text, metadata)


def _key(values: dict[str, Any], names: Iterable[str]) -> str | None:
    """The key, as the file spells it, of the first of `names` that has a value."""
    for name in names:
        if name in values and values[name] is not None:
            return name
        for key, value in values.items():
            if value is not None and known_name(key) == name:
                return key
    return first_of(names, values)


def _fill_in_area(metadata: dict[str, Any], line: int) -> None:
    area = metadata.pop(_key(metadata, ["area"]) or "area", None) or "main"
    if not isinstance(area, str):
        raise BadRecord(line, '"area" must be a string, such as "main"')
    metadata["area"] = recalled_area(normalize("NFKC", area).strip(" .") or "main") or area.strip()


def _fill_in_dates(metadata: dict[str, Any], line: int, day_first: bool | None) -> None:
    """Recall goes by `edited_at`, then by `timestamp`. What is no date, or is to come, stays aside."""
    spelled = {known_name(key) or "": value for key, value in metadata.items() if value}
    created, updated = (
        timestamp(spelled[name], day_first, line) if (name := first_of(names, spelled)) else None
        for names in (CREATED, UPDATED)
    )
    created, updated = (None if each and is_to_come(each) else each for each in (created, updated))
    for key in ("timestamp", EDITED_AT):
        if _is_iso(metadata.get(key)) and is_to_come(metadata[key]):
            metadata[f"source_{key}"] = metadata.pop(key)
    if (created or updated) and not _is_iso(metadata.get("timestamp")):
        metadata["timestamp"] = created or updated
    if created and updated and updated != created:
        metadata.setdefault(EDITED_AT, updated)


def _is_iso(value: Any) -> bool:
    try:
        return bool(datetime.fromisoformat(value))
    except (TypeError, ValueError):
        return False
