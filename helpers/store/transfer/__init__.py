"""Export and import, for the command line and the dashboard. Both block: keep them off event loops."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from itertools import islice
from typing import IO

from ..details import Details
from ..errors import InvalidMemory
from ..index import Index
from ..pins import PIN_IN_JSON, pin_of, with_pin
from ..records import IMPORTED_AT, MAX_MEMORIES, Entry, Record
from ..store import Store
from .contents import Contents, details_of, has_no_id, says_all_of
from .json_files import MORE_FOLLOWS
from .reader import Records
from .source import Reading

SHOWN, SHOWN_CHARS = 20, 300
CUT_SHORT = (
    "This export lacks its last line: it was cut short, or lines were taken out or moved. "
    "The store that it came from may have held more."
)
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
    merged: int
    """Repeats within the file."""
    undated: int
    """Memories that were written without a date, since the file has none for them."""
    warning: str | None
    texts: dict[str, list[str]]
    """How the first few begin: under `added`, and under `differing` those that replace or would."""


def export_lines(store: Store) -> Iterator[bytes]:
    """One line for each memory, as of this call, built when it is asked for. It holds no lock."""
    records = store.all()
    return (_line(record, number < len(records)) for number, record in enumerate(records.values(), 1))


def _line(record: Record, more_follows: bool) -> bytes:
    record.metadata.pop(IMPORTED_AT, None)  # The next import sets its own.
    line = _ENCODER.encode({"id": record.id, "text": record.text, "metadata": record.metadata})
    return f"{line}{MORE_FOLLOWS * more_follows}\n".encode()


def import_file(
    store: Store,
    file: IO[bytes],
    *,
    secrets: Mapping[str, str] | None,
    reading: Reading | None = None,
    replace: bool = False,
    preview: bool = False,
    progress: Callable[[int], object] | None = None,
) -> Imported:
    """All of `file` as one undoable change, or nothing. New texts wait for their vectors.

    `secrets` are the host's; None switches redaction off. With `replace`, the file wins over a memory of
    the same id. `progress` is told how many memories have been read.
    """
    records, contents = Records(file, reading or Reading()), Contents(secrets)
    for count, (line, record) in enumerate(records, 1):
        contents.add(line, record)
        if progress and count % PROGRESS_EVERY == 0:
            progress(count)
    if not (entries := contents.entries):
        raise InvalidMemory("The file holds no memories. Nothing was imported.")
    originals = contents.originals
    with store.in_use(), store._sessions.locked(to_write=not preview) as session:
        index = session.index
        if not replace:
            contents.step_aside(index.find)
        differing = {
            key: entry
            for key, entry in entries.items()
            if (found := index.find(key)) and not _stands_for(found, entry, originals.get(key), replace)
        }
        going = differing if replace else {}
        held = cache(partial(_held, index, entries, going))
        new = {
            key: entry
            for key, entry in entries.items()
            if index.slot(key) is None and not _is_repeat(index, entry, originals.get(key), going, held)
        }
        write, added = [entry for key, entry in entries.items() if key in new or key in going], len(new)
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
        unchanged=len(entries) - added - len(differing),
        kept=[] if replace else [*differing],
        redacted=sum(entry.id in originals for entry in write),
        pinned=sum(bool(PIN_IN_JSON in entry.metadata and pin_of(entry.record())) for entry in write),
        merged=contents.merged,
        undated=sum('"timestamp":' not in entry.metadata for entry in write),
        warning=CUT_SHORT if records.promises_more else None,
        texts={"added": _beginnings(new), "differing": _beginnings(differing)},
    )


def _beginnings(entries: Mapping[str, Entry]) -> list[str]:
    texts = (entry.text for entry in islice(entries.values(), SHOWN))
    return [text if len(text) <= SHOWN_CHARS else f"{text[:SHOWN_CHARS]}..." for text in texts]


def _stands_for(found: Entry, entry: Entry, original: Entry | None, replacing: bool) -> bool:
    """Whether the store's memory of the same id is as good as the file's."""
    if _same(found, entry) or (original is not None and _same(found, original)):
        return True
    # Two files without ids hold the same fact, each with its own date.
    return has_no_id(original or entry) and found.text == entry.text and not replacing


def _is_repeat(
    index: Index,
    entry: Entry,
    original: Entry | None,
    going: Collection[str],
    held: Callable[[], set[tuple[str, str, Details]]],
) -> bool:
    """Whether the store has the text and its details under another id, and will keep it."""
    slots = (index.with_text(each.text, entry.area) for each in (entry, original) if each)
    if (slot := next((each for each in slots if each is not None), None)) is None:
        return False
    twin, record = index.record(slot), entry.record()
    if record.metadata.get("knowledge_source") is True:
        return True  # Every store imports the same knowledge files, each under ids of its own.
    if not any(says_all_of(index.entry(slot), each) for each in (entry, original) if each):
        return (entry.area, entry.text, details_of(entry)) in held()
    return not (
        twin.id in going or twin.metadata.get("knowledge_source") or (pin_of(record) and not pin_of(twin))
    )


def _held(
    index: Index, entries: Mapping[str, Entry], going: Collection[str]
) -> set[tuple[str, str, Details]]:
    """All that the store will keep with one of these texts. The index finds only the newest."""
    texts = {entry.text for entry in entries.values()}
    slots = (
        slot for key, slot in index.slots_by_id().items() if key not in going and index.texts[slot] in texts
    )
    return {(twin.area, twin.text, details_of(twin)) for twin in map(index.entry, slots)}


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
