"""The folders that hold snapshots of ours: for purge and recovery, and to notice one that is away."""

import json
import os
import uuid
from pathlib import Path

from ..environment import StorePolicy
from ..errors import StoreError
from ..folder import stamp, write_synced
from .destination import Destination


def _remembered(policy: StorePolicy) -> dict[str, str]:
    """By folder, the mount point that it was under."""
    if not (policy.backups_note and stamp(policy.backups_note)):
        return {}
    try:
        return dict(json.loads(policy.backups_note.read_bytes())["folders"])
    except (KeyError, TypeError, ValueError):
        return {}  # The next snapshot writes it anew.


def known(policy: StorePolicy) -> list[Destination]:
    paths = [*map(Path, _remembered(policy)), policy.backup_dir and Path(os.path.realpath(policy.backup_dir))]
    return [Destination(path) for path in dict.fromkeys(paths) if path]


def usr_of(policy: StorePolicy) -> Path:
    assert policy.backups_note
    return policy.backups_note.parents[1]


def _mount_point(path: Path) -> Path:
    return next(place for place in (path, *path.parents) if os.path.ismount(place))


def _is_default(policy: StorePolicy, path: Path) -> bool:
    return bool(policy.backups_note and path.parent == policy.backups_note.parent.resolve())


def is_away(policy: StorePolicy, path: Path) -> bool:
    """Whether a folder that had snapshots is gone, or only its empty mount point is left."""
    mount = _remembered(policy).get(str(path))
    if mount is None or _is_default(policy, path) or Destination(path).data.is_dir():
        return False
    return not path.is_dir() or _mount_point(path) in Path(mount).parents


def require_usable(policy: StorePolicy, path: Path) -> None:
    """No folder is made where a volume should be: its snapshots would fill the wrong disk, unseen."""
    if path.is_relative_to((usr_of(policy) / "memory").resolve()):
        raise StoreError(f"The backup folder {path} must be outside usr/memory.")
    if path.exists() and not path.is_dir():
        raise StoreError(f"{path} is a file. Snapshots need a folder.")
    if is_away(policy, path):
        raise StoreError(
            f"The backup folder {path} held snapshots and is not there now. Mount its volume, or make the "
            "folder again to start afresh."
        )
    if not (path.parent.is_dir() or _is_default(policy, path)):
        raise StoreError(f"The folder {path.parent} does not exist. Mount its volume, or make it first.")


def prepare(policy: StorePolicy, path: Path) -> Path:
    require_usable(policy, path)
    path.mkdir(parents=True, exist_ok=True)
    remember(policy, path)
    return path


def remember(policy: StorePolicy, path: Path) -> None:
    folders, mount = _remembered(policy), str(_mount_point(path))
    if (note := policy.backups_note) and folders.get(str(path)) != mount:
        note.parent.mkdir(parents=True, exist_ok=True)
        aside = note.with_name(f".{uuid.uuid4().hex}")
        try:
            write_synced(aside, [json.dumps({"folders": folders | {str(path): mount}}).encode()])
            aside.replace(note)
        finally:
            aside.unlink(missing_ok=True)


def advice_after_restore(policy: StorePolicy, path: Path) -> list[str]:
    """`backup_dir` is lost with usr/, and its default is on the stores' own disk."""
    folder = policy.backup_dir and Path(os.path.realpath(policy.backup_dir))
    if not folder or not _is_default(policy, folder) or folder == path.resolve():
        return []
    return [f"New snapshots go to {folder}. To have them in {path}, set backup_dir."]


def shares_disk(path: Path, other: Path) -> bool:
    def device(of: Path) -> int:
        return next(place for place in (of, *of.parents) if place.exists()).stat().st_dev

    return device(path) == device(other)
