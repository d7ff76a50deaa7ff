"""Moving an unused store away, and back when it is opened.

A marker stays in the store's folder and names the archive. So the archive follows a folder that is
moved, and a new project that reuses a deleted one's name inherits nothing.
"""

import os
import shutil
from pathlib import Path

from ...core.events import Counted, Problem
from ..environment import Environment
from ..folder import HOME, PICKLE, Folder, digest, stamp, sync
from .copies import copy_aside, copy_synced


def put_away(folder: Folder, env: Environment) -> None:
    """For a store that is closed, with its checkpoint up to date."""
    lock = folder.own()
    try:
        files = folder.contents()
        target = copy_aside(folder, files, env.policy().archive_dir, env.now())
        marker = os.path.relpath(target, folder.path).encode()
        (target / HOME / "archived").write_bytes(marker)
        (target / HOME / "origin").write_bytes(os.fsencode(folder.path))
        sync(target / HOME / "archived")
        folder.replace(folder.archived, marker)
        sync(folder.home)
        # In this order, a kill leaves files that are either whole or ignored by `bring_back`.
        for path in sorted(files, key=lambda path: path.name != PICKLE):
            path.unlink()
    finally:
        lock.release()
    env.events.emit(Counted("quarantine", "archived_total"))


def locate(folder: Folder, env: Environment) -> Path | None:
    """Only a folder that holds the same marker is taken, and removed afterwards."""
    marker = folder.archived.read_bytes()
    relative = Path(os.fsdecode(marker.replace(b"\0", b"")))
    for place in (env.policy().archive_dir / relative.name, folder.path / relative):
        twin = place / HOME / "archived"
        if stamp(twin) and twin.read_bytes() == marker and not place.samefile(folder.path):
            return place
    return None


def _still_needed(archived: Folder) -> bool:
    """True when a copy of the store's folder was opened, and the original still points here."""
    origin = archived.home / "origin"
    marker = Path(os.fsdecode(origin.read_bytes()), HOME, "archived") if stamp(origin) else None
    return bool(marker and stamp(marker) and marker.read_bytes() == archived.archived.read_bytes())


def bring_back(folder: Folder, env: Environment) -> None:
    """For the folder's owner. A store that stock has since begun here becomes an outside change."""
    if not stamp(folder.archived):
        return
    source = locate(folder, env)
    if source is None:
        message = (
            f"Memory store '{folder.name}' was archived, but its archive is no longer in "
            f"{env.policy().archive_dir}. Copy the archived files back into {folder.path}."
        )
        env.events.emit(Problem("store_lost", folder.name, "An archived store is missing", message, "error"))
        folder.archived.unlink()
        return
    restarted, archived = stamp(folder.path / PICKLE) is not None, Folder(folder.name, source)
    if stamp(folder.ledger) and not (
        stamp(archived.ledger) and digest(folder.ledger) == digest(archived.ledger)
    ):
        # A Restore has put the marker beside a live store, and the user wants what the backup had.
        copy_aside(folder, folder.contents(), env.policy().quarantine_dir, env.now())
        for path in (folder.head, *folder.contents()):
            path.unlink(missing_ok=True)
        restarted = False
    for path in sorted(archived.contents(), key=lambda path: path.name == PICKLE):
        if not (restarted and path.parent == source):
            copy_synced(path, folder.scratch / path.name)
            (folder.scratch / path.name).replace(folder.path / path.relative_to(source))
    sync(folder.path)
    folder.archived.unlink()
    sync(folder.home)
    if not _still_needed(archived):
        shutil.rmtree(source)
    env.events.emit(Counted("quarantine", "brought_back_total"))
