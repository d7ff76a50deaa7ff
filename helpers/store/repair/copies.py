"""Copies of a store that are kept outside its folder: in quarantine or in the archive."""

import hashlib
import re
import shutil
from collections.abc import Collection
from datetime import UTC, datetime
from pathlib import Path

from ..folder import Folder, stamp, sync, temporary


def copy_aside(folder: Folder, files: Collection[Path], into: Path, now: float) -> Path:
    """Copy `files` to a new folder under `into`, whole or not at all, and only once for the same files."""
    identity = hashlib.sha256(repr([(path, stamp(path)) for path in files]).encode()).hexdigest()[:12]
    label = re.sub(r"[^\w-]+", "_", folder.name)[:40]
    into.mkdir(parents=True, exist_ok=True)
    if earlier := next(into.glob(f"{label}-*-{identity}"), None):
        return earlier
    target = into / f"{label}-{datetime.fromtimestamp(now, UTC):%Y%m%d-%H%M%S}-{identity}"
    unfinished = into / f".{identity}.partial"
    shutil.rmtree(unfinished, ignore_errors=True)
    with temporary(unfinished):
        for path in files:
            copy_synced(path, unfinished / path.relative_to(folder.path))
        unfinished.rename(target)
    sync(into)
    return target


def copy_synced(source: Path, target: Path) -> None:
    target.parent.mkdir(exist_ok=True)
    shutil.copyfile(source, target)
    sync(target)
    sync(target.parent)
