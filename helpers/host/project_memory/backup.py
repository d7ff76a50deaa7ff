"""Hindsight's outbox and local server in the host's Backup and Restore."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock

from ...core.events import Problem
from ...core.outcomes import PlainError
from ...hindsight.backend import Hindsight
from ...hindsight.database import FILE_NAME
from ...hindsight.local import backup, postgres
from ...hindsight.local.server import LocalServer
from ...hindsight.outbox.restore import HELD
from ...runtime import Runtime
from ..host_backup import File

Listing = dict[str, File]
"""The host's entries, by the path of each without links."""
_copies: ContextVar[Path | None] = ContextVar("backup_copies", default=None)


class HindsightBackup:
    def __init__(self, runtime: Runtime, backend: Hindsight, server: Callable[[], LocalServer]) -> None:
        self._runtime, self._backend, self._server = runtime, backend, server
        self._lock = RLock()  # One Backup or Restore at a time. Taken before the stores'.

    @contextmanager
    def during_backup(self) -> Iterator[None]:
        with self._lock, TemporaryDirectory(prefix="memory-hardening-") as folder:
            with self._reported("Backup"):
                self._server().tidy()
            token = _copies.set(Path(folder))
            try:
                yield
            finally:
                _copies.reset(token)

    @contextmanager
    def during_restore(self, *, keeps_existing: bool) -> Iterator[None]:
        with self._lock:
            scopes = ExitStack()
            with self._reported("Restore"):
                scopes.enter_context(self._backend.for_restore())
            with self._reported("Restore"):
                if (server := self._server()).home.path.is_relative_to(self._runtime.root.resolve()):
                    scopes.enter_context(backup.for_restore(server, keep=keeps_existing))
            try:
                yield
            except BaseException as error:
                with self._reported("Restore"):
                    scopes.__exit__(type(error), error, error.__traceback__)
                raise
            with self._reported("Restore"):
                scopes.close()

    def listed(self, files: list[File]) -> list[File]:
        with self._reported("Backup"):
            server, folder, real = self._server(), self._backend.folder.resolve(), cache(os.path.realpath)
            places = (os.path.split(entry["real_path"]) for entry in files)
            listing = dict(zip((f"{real(parent)}/{name}" for parent, name in places), files, strict=True))
            _drop(listing, f"{folder}/{HELD}", *(f"{path}/" for path in backup.left_out(server.home)))
            if copies := _copies.get():
                # The outbox first: a turn that is delivered in between is then in both.
                with self._reported("Backup"):
                    self._copy_outbox(listing, folder / FILE_NAME, copies)
                with self._reported("Backup"):
                    self._pack_database(listing, server, copies)
            return list(listing.values())
        return files

    def _copy_outbox(self, listing: Listing, path: Path, copies: Path) -> None:
        if entry := listing.get(str(path)):
            self._backend.copy_outbox(copies / FILE_NAME)
            _drop(listing, f"{path}-")
            listing[str(path)] = _stand_in(entry, entry["path"], copies / FILE_NAME)

    def _pack_database(self, listing: Listing, server: LocalServer, copies: Path) -> None:
        for instance in postgres.instances(server.home):
            if entry := listing.get(str(marker := instance / "data" / "PG_VERSION")):
                archive = copies / postgres.archive_name(instance)
                backup.pack(server, instance, archive, self._runtime.settings().hindsight_local_user)
                _drop(listing, f"{instance}/")
                path = entry["path"].removesuffix(str(marker.relative_to(server.home.path))) + archive.name
                listing[str(server.home.path / archive.name)] = _stand_in(entry, path, archive)

    @contextmanager
    def _reported(self, action: str) -> Iterator[None]:
        """Whatever fails here, the host goes on with the rest of the user's files."""
        events = self._runtime.events
        with events.contained(f"hindsight {action}"):
            try:
                yield
            except (PlainError, OSError, sqlite3.Error) as error:
                title = f"Hindsight's part of the {action} may be incomplete"
                message = f"{str(error).rstrip('.')}. Mend that, and repeat the {action}."
                events.emit(Problem("hindsight_backup", "", title, message, "error", passing=True))


def _drop(listing: Listing, *beginnings: str) -> None:
    for path in [path for path in listing if f"{path}/".startswith(beginnings)]:
        del listing[path]


def _stand_in(entry: File, path: str, copy: Path) -> File:
    return entry | {"path": path, "real_path": str(copy), "size": copy.stat().st_size}
