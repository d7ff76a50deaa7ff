"""Export and import, for the command line and the dashboard. Both block: keep them off event loops."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import IO

from ...core.redaction import redact, redact_data
from ..errors import InvalidMemory
from ..index import Index
from ..pins import PIN_IN_JSON, pin_of, with_pin
from ..records import IMPORTED_AT, MAX_MEMORIES, Entry, Record, checked
from ..store import Store
from .reader import BadRecord, read_records

PROGRESS_EVERY = 1000
_ENCODER = json.JSONEncoder(ensure_ascii=False)


@dataclass(frozen=True, slots=True)
class Imported:
    """What an import did, or in a preview would do. `change` is None if nothing was changed."""

    change: int | None
    added: int
    replaced: int
    unchanged: int
    kept: list[str]
    """Ids under which the store holds something else than the file, and still does."""
    redacted: int
    """Memories that were written with a secret taken out."""
    pinned: int
    """Memories that were written with a pin, which holds in this store alone."""


def export_lines(store: Store) -> Iterator[bytes]:
    """One line for each memory, as of this call, built when it is asked for. It holds no lock."""
    return map(_line, store.all().values())


def _line(record: Record) -> bytes:
    record.metadata.pop(IMPORTED_AT, None)  # The next import sets its own.
    return (
        _ENCODER.encode({"id": record.id, "text": record.text, "metadata": record.metadata}).encode() + b"\n"
    )


def import_file(
    store: Store,
    file: IO[bytes],
    *,
    secrets: Mapping[str, str] | None,
    replace: bool = False,
    preview: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Imported:
    """All of `file` as one undoable change, or nothing. New texts wait for their vectors.

    `secrets` are the host's; None switches redaction off. With `replace`, the file wins over a memory of
    the same id. `progress` is told how many memories have been read.
    """
    entries, originals = _read(file, secrets, progress)
    with store.in_use(), store._sessions.locked(to_write=not preview) as session:
        index = session.index
        new = [entry for key, entry in entries.items() if not _holds(index, entry, originals.get(key))]
        differing = [entry.id for entry in new if index.slot(entry.id) is not None]
        write = new if replace else [entry for entry in new if index.slot(entry.id) is None]
        added = len(new) - len(differing)
        if added and len(index) + added > MAX_MEMORIES:
            raise InvalidMemory(
                f"Store '{store.name}' would hold {len(index) + added:,} memories, and the limit is "
                f"{MAX_MEMORIES:,}. Nothing was imported."
            )
        now = datetime.fromtimestamp(store.env.now()).astimezone().isoformat(timespec="seconds")
        write = [_as_imported(entry, now) for entry in write]
        change = None if preview else session.commit(session.why("import"), write).id
    return Imported(
        change,
        added=added,
        replaced=len(write) - added,
        unchanged=len(entries) - len(new),
        kept=[] if replace else differing,
        redacted=sum(entry.id in originals for entry in write),
        pinned=sum(bool(PIN_IN_JSON in entry.metadata and pin_of(entry.record())) for entry in write),
    )


def _read(
    file: IO[bytes], secrets: Mapping[str, str] | None, progress: Callable[[int], object] | None
) -> tuple[dict[str, Entry], dict[str, Entry]]:
    """The entries by id, and what those that were redacted had been before."""
    entries: dict[str, Entry] = {}
    originals: dict[str, Entry] = {}
    for count, (line, record) in enumerate(read_records(file), 1):
        try:
            original = checked(record)
            entry = (secrets is not None and _redacted(record, secrets)) or original
        except InvalidMemory as error:
            raise BadRecord(line, str(error)) from None
        if not _same(entries.setdefault(entry.id, entry), entry):
            raise BadRecord(line, f"the id {entry.id} was used above for another memory")
        if entry is not original:
            originals[entry.id] = original
        if len(entries) > MAX_MEMORIES:
            raise BadRecord(line, f"a store holds at most {MAX_MEMORIES:,} memories")
        if progress and count % PROGRESS_EVERY == 0:
            progress(count)
    if not entries:
        raise InvalidMemory("The file holds no memories. Nothing was imported.")
    return entries, originals


def _redacted(record: Record, secrets: Mapping[str, str]) -> Entry | None:
    text, in_text = redact(record.text, secrets)
    metadata, in_metadata = redact_data(record.metadata, secrets)
    return checked(Record(record.id, text, metadata)) if in_text or in_metadata else None


def _holds(index: Index, entry: Entry, original: Entry | None) -> bool:
    if found := index.find(entry.id):
        return _same(found, entry) or (original is not None and _same(found, original))
    # Every store imports the same knowledge files, each under ids of its own.
    twin = index.with_text((original or entry).text, entry.area)
    return twin is not None and entry.record().metadata.get("knowledge_source") is True


def _same(one: Entry, other: Entry) -> bool:
    """The order of keys in the metadata means nothing, nor does what an import changes."""
    return one.content == other.content or _portable(one) == _portable(other)


def _portable(entry: Entry) -> Record:
    """Only the user, on the page, takes a pin to all projects. A file can come from anyone."""
    record = entry.record()
    record.metadata.pop(IMPORTED_AT, None)
    pin = pin_of(record)
    return with_pin(record, replace(pin, everywhere=False)) if pin and pin.everywhere else record


def _as_imported(entry: Entry, now: str) -> Entry:
    record = _portable(entry)
    record.metadata[IMPORTED_AT] = now
    return Entry.of(record)
