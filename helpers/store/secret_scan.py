"""Finding secrets that a store already holds, and masking them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from ..core.origin import caused_by
from ..core.redaction import REDACTED, redact, redact_memory
from .details import strings
from .records import Record
from .store import Store

_MARKS = re.compile(rf"(?:{re.escape(REDACTED)}|§§secret\([^)]*\))+")
# A password such as "postgres" or "1234" is in other text by chance.
_TELLING_CHARS, _TELLING_LETTERS = 6, 12


@dataclass(frozen=True, slots=True)
class Finding:
    masked: Record
    secrets: int
    live: bool
    """False for a deleted or replaced version that only the history holds."""


def scan(store: Store, secrets: Mapping[str, str]) -> list[Finding]:
    findings = []
    for record, live in store.everything_held():
        text, metadata, found = redact_memory(record.text, record.metadata, secrets)
        if found:
            findings.append(Finding(Record(record.id, text, metadata), found, live))
    return findings


def clean(
    store: Store,
    secrets: Mapping[str, str],
    only: Collection[str] | None = None,
    spared: Collection[str] = (),
) -> tuple[list[Finding], set[str]]:
    """Mask every version that holds a secret. Also returns the texts and metadata values as they were."""
    findings = [
        found
        for found in scan(store, secrets)
        if (only is None or found.masked.id in only) and found.masked.id not in spared
    ]
    ids = {found.masked.id for found in findings}
    gone: set[str] = set()

    def rewritten(record: Record) -> Record:
        if record.id not in ids:
            return record
        after = masked(record, secrets)
        gone.update({*strings(record.metadata)}.difference(strings(after.metadata)))
        return after

    with caused_by("dashboard"):
        return findings, store.mask(rewritten) | gone if ids else set()


def masked(record: Record, secrets: Mapping[str, str]) -> Record:
    return Record(record.id, *redact_memory(record.text, record.metadata, secrets)[:2])


def values_in(texts: Iterable[str], secrets: Mapping[str, str]) -> set[str]:
    """The secrets themselves, which a chat holds in other sentences."""
    values = {value.strip(" .,:") for text in texts for value in _hidden(text, redact(text, secrets).text)}
    return {
        value
        for value in values
        if len(value) >= (_TELLING_LETTERS if value.isalpha() else _TELLING_CHARS)
        and not _MARKS.search(value)
    }


def _hidden(text: str, redacted: str) -> Iterator[str]:
    """What `text` has where `redacted` has marks."""
    first, *kept = _MARKS.split(redacted)
    at = len(first)
    for number, piece in enumerate(kept, 1):
        end = len(text) - len(piece) if number == len(kept) else text.find(piece, at + 1)
        if end < 0:
            return
        yield text[at:end]
        at = end + len(piece)
