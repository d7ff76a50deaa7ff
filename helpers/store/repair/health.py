"""The health of a store's files, judged without loading it."""

import os
import pickle
from dataclasses import dataclass

from ..errors import NewerFormat
from ..faiss_files import knowledge, stock_files
from ..folder import CHECKSUM, INDEX, MANIFEST, MODEL, PICKLE, Folder, stamp
from ..ledger.state import Saved
from .recovery import peek


@dataclass(frozen=True, slots=True)
class FileHealth:
    exists: bool
    size_bytes: int = 0
    written_at: float | None = None
    hash_ok: bool | None = None
    damage: str | None = None
    # The ledger has changes that the host's files lack.
    behind: bool = False
    changed_outside: bool = False
    newer_format: bool = False
    archived: bool = False
    memories: int | None = None
    model: str | None = None
    checkpoint_at: float | None = None
    mass_loss: int | None = None


def check_files(folder: Folder, fingerprints: dict[str, str] | None = None) -> FileHealth:
    """For a store that this process has not loaded. It hashes the host's files and parses no pickle."""
    if stamp(folder.archived):
        return FileHealth(exists=False, archived=True)
    index, files = stamp(folder.path / INDEX), fingerprints or folder.fingerprints()
    hash_ok = stock_files.read_checksum(folder) == files[INDEX] if index and CHECKSUM in files else None
    size, written = (index[1], index[2] / 1e9) if index else (0, None)
    try:
        ledger = peek(folder)
    except NewerFormat as error:
        return FileHealth(bool(index), size, written, hash_ok, str(error), newer_format=True)
    saved = ledger.state.saved if ledger else Saved()
    model = stock_files.read_model(folder.path / MODEL) if MODEL in files else None
    changed = [name for name in (INDEX, PICKLE) if files.get(name) != saved.files.get(name)]
    reindexed = MODEL in files and MODEL not in saved.files
    damage = None
    if hash_ok is False:
        damage = f"{INDEX} does not match its checksum"
    elif (files or ledger) and (missing := [name for name in (INDEX, PICKLE) if name not in files]):
        damage = f"{missing[0]} is missing"
    elif PICKLE in files and not _ends_like_a_pickle(folder):
        damage = f"{PICKLE} is cut short"
    elif MODEL in files and model is None:
        damage = f"{MODEL} cannot be read"
    elif not ledger and (stamp(folder.ledger) or stamp(folder.used)):
        damage = "the ledger is damaged or missing"
    elif ledger and not ledger.state.staged and len(changed) == 1 and not reindexed:
        damage = f"{changed[0]} differs from the last checkpoint"
    elif knowledge.read(folder) is None:
        damage = f"{MANIFEST} cannot be read"
    if not ledger:
        return FileHealth(bool(index), size, written, hash_ok, damage, model=str(model) if model else None)
    state = ledger.state
    behind = not saved.sound or saved.change != ledger.head or state.staged is not None or state.scrub
    return FileHealth(
        *(bool(index), size, written, hash_ok, damage),
        behind=behind,
        changed_outside=files != saved.files,
        memories=ledger.total,
        model=str(state.space.model) if state.space.model else None,
        checkpoint_at=saved.at,
        mass_loss=state.mass_loss,
    )


def _ends_like_a_pickle(folder: Folder) -> bool:
    with (folder.path / PICKLE).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        return file.read() == pickle.STOP
