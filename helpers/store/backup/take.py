"""One snapshot of every store and of the outbox."""

import errno
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..environment import Environment
from ..errors import DiskFault, StoreError
from ..folder import Folder
from ..snapshots import places, retention
from ..snapshots.destination import Destination, size_of
from ..snapshots.manifest import Manifest
from .copying import Copier


@dataclass(frozen=True, slots=True)
class Taken:
    manifest: Manifest
    unchanged: list[str]
    """The stores that share their files with the snapshot before."""
    kept: list[Manifest]


@contextmanager
def plain_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise DiskFault(
            f"The backup folder {folder} cannot be used: {_reason(error)}. Check that it is mounted, can be "
            "written and has free space. A lower backup_max_mb makes room."
        ) from error


def _reason(error: Exception) -> str:
    return (getattr(error, "strerror", None) or str(error)).rstrip(".")


@contextmanager
def _noting(errors: list[str], what: str) -> Iterator[None]:
    """One store's fault must not cost the others their snapshot. A full destination ends it for all."""
    try:
        yield
    except (OSError, sqlite3.Error, StoreError) as error:
        full = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
        if full or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
            raise
        errors.append(f"{what} was not copied: {_reason(error)}.")


def take(
    folder: Path,
    stores: Mapping[str, Path],
    outbox: Path,
    env: Environment,
    limit: int,
    is_loaded: Callable[[Folder], bool] = lambda _: False,
    pause: Callable[[], None] = lambda: None,
) -> Taken:
    """What cannot be read keeps its earlier copy, and is named in the `errors`.

    `limit` is in bytes. `pause` is called every few milliseconds, and may block.
    """
    with plain_errors(folder):
        destination = Destination(places.prepare(env.policy(), folder.resolve()), pause)
        with destination.writing():
            found, damaged = destination.read()
            for path in damaged:
                path.rename(path.with_suffix(".damaged"))
            if size_of(found) > limit:  # First, so that a lower limit makes room on a full disk.
                found = retention.rotate(destination, limit)
            earlier = found[0] if found else Manifest(number=0, at=0, stores={})
            try:
                manifest = _copy_all(Copier(destination, env, is_loaded), stores, outbox, earlier)
                destination.publish(manifest)
            except BaseException:
                destination.remove()
                raise
            kept = retention.rotate(destination, limit)
    before = {name: store.files for name, store in earlier.stores.items()}
    unchanged = [name for name, store in manifest.stores.items() if store.files == before.get(name)]
    return Taken(manifest, unchanged, kept)


def _copy_all(copier: Copier, stores: Mapping[str, Path], outbox: Path, earlier: Manifest) -> Manifest:
    at, copies, queued = copier.env.now(), {}, earlier.outbox
    errors: list[str] = []
    for name, path in stores.items():
        copy = earlier.stores.get(name)
        with _noting(errors, f"Store '{name}'"):
            copy = copier.store(Folder(name, path), copy)
        if copy:
            copies[name] = copy
    with _noting(errors, "The outbox"):
        queued = copier.outbox(outbox)
    return Manifest(number=earlier.number + 1, at=at, stores=copies, outbox=queued, errors=tuple(errors))
