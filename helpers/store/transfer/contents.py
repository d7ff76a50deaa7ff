"""The memories of one import file: checked, without secrets, and with its repeats merged."""

from collections.abc import Callable, Mapping

from ...core.redaction import redact, redact_data
from ..details import Details, details
from ..errors import InvalidMemory
from ..records import EDITED_AT, MAX_MEMORIES, Entry, Record, checked
from .fields import derived_id, is_exported
from .source import BadRecord


class Contents:
    def __init__(self, secrets: Mapping[str, str] | None) -> None:
        self._secrets = secrets
        self._ids_by_text: dict[tuple[str, str], dict[Details, str]] = {}
        self.entries: dict[str, Entry] = {}
        self.originals: dict[str, Entry] = {}
        """What the entries that were redacted had been before."""
        self.merged = 0

    def add(self, line: int, record: Record) -> None:
        try:
            self._add(record)
        except InvalidMemory as error:
            raise BadRecord(line, str(error)) from None

    def step_aside(self, find: Callable[[str], Entry | None]) -> None:
        """Give another id to each entry whose derived one the store has for that text about someone else."""
        for key, entry in [*self.entries.items()]:
            original, found = self.originals.get(key, entry), find(key)
            if not (found and found.text == entry.text and has_no_id(original)):
                continue
            if not (says_all_of(found, entry) or says_all_of(found, original)):
                other = twin_id(entry)
                self.entries[other] = under(other, self.entries.pop(key))
                if self.originals.pop(key, None):
                    self.originals[other] = under(other, original)

    def _add(self, record: Record) -> None:
        original = checked(record)
        entry = self._redacted(record) or original
        if (above := self.entries.get(entry.id)) and _wording(above) != _wording(entry):
            raise InvalidMemory(f"the id {entry.id} was used above for another memory")
        # An export comes back as it was, with any twins.
        if not is_exported(record) and (not above or (has_no_id(original) and not says_all_of(above, entry))):
            key = self._id_among_twins(entry)
            above = self.entries.get(key)
            if not above and key != entry.id:
                entry, original = under(key, entry), under(key, original)
        if above:
            self.entries[above.id] = _merged(above, entry)
            self.merged += 1
            return
        self.entries[entry.id] = entry
        if entry != original:
            self.originals[entry.id] = original
        if len(self.entries) > MAX_MEMORIES:
            raise InvalidMemory(f"a store holds at most {MAX_MEMORIES:,} memories")

    def _id_among_twins(self, entry: Entry) -> str:
        """That of the entry which it repeats, or else its own. One text about two people is two memories."""
        twins, said = self._ids_by_text.setdefault(_wording(entry), {}), details_of(entry)
        if twins and not said:
            return next(iter(twins.values()))
        if said not in twins:
            own = twin_id(entry) if entry.id in self.entries else entry.id
            twins[said] = twins.pop(frozenset(), own)
        return twins[said]

    def _redacted(self, record: Record) -> Entry | None:
        if self._secrets is None:
            return None
        text, in_text = redact(record.text, self._secrets)
        metadata, in_metadata = redact_data(record.metadata, self._secrets)
        return checked(Record(record.id, text, metadata)) if in_text or in_metadata else None


def details_of(entry: Entry) -> Details:
    return details(entry.record().metadata)


def says_all_of(one: Entry, other: Entry) -> bool:
    return details_of(one) >= details_of(other)


def has_no_id(entry: Entry) -> bool:
    """Whether the file gave it none."""
    return entry.id == derived_id(entry.area, entry.text)


def twin_id(entry: Entry) -> str:
    return derived_id(entry.area, entry.text, details_of(entry))


def under(key: str, entry: Entry) -> Entry:
    return Entry.of(Record(key, entry.text, entry.record().metadata))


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
