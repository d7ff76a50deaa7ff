"""Finding secrets that a store already holds, and masking them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

from ..core.origin import caused_by
from ..core.redaction import redact_memory
from .records import Record
from .store import Store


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
        gone.update({*_strings(record.metadata)}.difference(_strings(after.metadata)))
        return after

    with caused_by("dashboard"):
        return findings, store.mask(rewritten) | gone if ids else set()


def masked(record: Record, secrets: Mapping[str, str]) -> Record:
    return Record(record.id, *redact_memory(record.text, record.metadata, secrets)[:2])


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
