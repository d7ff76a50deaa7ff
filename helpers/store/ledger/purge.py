"""Erasing memories for good."""

import mmap
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from .. import embedding_cache
from ..environment import Environment
from ..errors import StoreBusy
from ..folder import STOCK_FILES, Folder
from ..records import to_bytes, to_text
from . import history
from .session import Session

# SQLite splits a long text over pages, so copies are searched for its two ends.
_END_BYTES = 120


@dataclass(frozen=True, slots=True)
class Purged:
    """`copies` are other files that still hold one of the texts. They are the user's to delete."""

    ids: list[str]
    copies: list[Path]


def erase(session: Session, ids: Collection[str], *, history_only: bool) -> dict[str, list[str]]:
    """Returns the erased texts by id. The caller holds the lock, then scrubs and writes a checkpoint."""
    doomed = [row for row in history.versions_of(session, set(ids)) if not (history_only and row[2])]
    texts: dict[str, list[str]] = {}
    for number, key, _ in doomed:
        stored = session.ledger.stored_text(number)  # An old copy holds a surrogate as it was written.
        texts.setdefault(key, []).extend({to_text(stored), stored.decode("utf-8", "surrogatepass")})
    if not doomed:
        if ids:  # Their history may have expired, which frees its pages and does not wipe them.
            session.set_state(scrub=True)
        return texts
    # First, because afterwards nothing could name these files again.
    everything = [text for found in texts.values() for text in found]
    embedding_cache.forget_texts(session.env.policy().embedding_cache_dir, everything)
    with session.transaction() as ledger:
        ledger.append(session.why("purge"), (), [(number, False) for number, _, live in doomed if live])
        ledger.erase(number for number, _, _ in doomed)
        ledger.set_state(scrub=True, purged=ledger.state.purged | dict.fromkeys(texts, ledger.head))
    session.unsaved |= session.ledger.state.purged
    session.rebuild_index()
    session.env.count("purged", len(texts))
    return texts


def scrub(session: Session) -> None:
    """Rewrite the ledger without its free pages, and empty its log."""
    if not session.ledger.state.scrub:
        return
    with session.touching_ledger():
        session.ledger.db.execute("VACUUM")
        folded = session.ledger.fold_log()
    if not folded:
        raise StoreBusy(
            f"Another process is reading store '{session.folder.name}', so the purged text is still in the "
            "ledger's log. It will be erased when that process ends."
        )
    session.set_state(scrub=False)


def copies(folder: Folder, env: Environment, ids: Collection[str], texts: dict[str, list[str]]) -> list[Path]:
    """An id that the ledger no longer knows is searched for as itself."""
    encoded = [to_bytes(text) for key in ids for text in texts.get(key, [key]) if text]
    needles = {end for text in encoded for end in (text[:_END_BYTES], text[-_END_BYTES:])}
    policy = env.policy()
    files = {path for place in (policy.quarantine_dir, policy.archive_dir) for path in place.rglob("*")}
    # The host's Restore can keep the files that it replaces.
    for place, names in ((folder.path, STOCK_FILES), (folder.home, ("ledger.db",))):
        files.update(path for name in names for path in place.glob(f"{name}.backup.*"))
    return [
        path for path in sorted(files) if path.is_file() and path.stat().st_size and _holds(path, needles)
    ]


def _holds(path: Path, needles: Collection[bytes]) -> bool:
    """Searches raw bytes, since a damaged file can hold text that no parser reaches."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as data:
        return any(data.find(needle) >= 0 for needle in needles)
