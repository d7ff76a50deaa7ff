"""The memories of one import file: checked, without secrets, and with its repeats merged."""

from collections.abc import Mapping

from ...core.redaction import redact, redact_data
from ..errors import InvalidMemory
from ..records import EDITED_AT, MAX_MEMORIES, Entry, Record, checked
from .fields import is_exported
from .source import BadRecord


class Contents:
    def __init__(self, secrets: Mapping[str, str] | None) -> None:
        self._secrets = secrets
        self._ids_by_text: dict[tuple[str, str], str] = {}
        self.entries: dict[str, Entry] = {}
        self.originals: dict[str, Entry] = {}
        """What the entries that were redacted had been before."""
        self.merged = 0

    def add(self, line: int, record: Record) -> None:
        try:
            self._add(record)
        except InvalidMemory as error:
            raise BadRecord(line, str(error)) from None

    def _add(self, record: Record) -> None:
        original = checked(record)
        entry = self._redacted(record) or original
        if (above := self.entries.get(entry.id)) and _wording(above) != _wording(entry):
            raise InvalidMemory(f"the id {entry.id} was used above for another memory")
        if not above and not is_exported(record):  # An export comes back as it was, with any twins.
            above = self.entries.get(self._ids_by_text.setdefault(_wording(entry), entry.id))
        if above:
            self.entries[above.id] = _merged(above, entry)
            self.merged += 1
            return
        self.entries[entry.id] = entry
        if entry is not original:
            self.originals[entry.id] = original
        if len(self.entries) > MAX_MEMORIES:
            raise InvalidMemory(f"a store holds at most {MAX_MEMORIES:,} memories")

    def _redacted(self, record: Record) -> Entry | None:
        if self._secrets is None:
            return None
        text, in_text = redact(record.text, self._secrets)
        metadata, in_metadata = redact_data(record.metadata, self._secrets)
        return checked(Record(record.id, text, metadata)) if in_text or in_metadata else None


def _wording(entry: Entry) -> tuple[str, str]:
    return entry.area, " ".join(entry.text.split())


def _merged(first: Entry, repeat: Entry) -> Entry:
    """The newer date stands, as when a known text is saved again."""
    older, newer = sorted(
        (entry.record().metadata for entry in (first, repeat)),
        key=lambda metadata: str(metadata.get(EDITED_AT) or metadata.get("timestamp") or ""),
    )
    older.pop(EDITED_AT, None)
    return checked(Record(first.id, first.text, older | newer))
