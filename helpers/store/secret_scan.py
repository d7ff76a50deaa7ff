"""Finding secrets that a store already holds, and erasing them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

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
    store: Store, secrets: Mapping[str, str], only: Collection[str] | None = None
) -> tuple[list[Finding], list[Path]]:
    """Mask the live memories, then purge every version that held a secret. Also returns copies elsewhere."""
    with store.in_use(), store.exclusive(), caused_by("dashboard"):
        findings = [found for found in scan(store, secrets) if only is None or found.masked.id in only]
        store.commit([finding.masked for finding in findings if finding.live], existing=True)
    ids = {finding.masked.id for finding in findings}
    return findings, store.purge(ids, history_only=True).copies if ids else []
