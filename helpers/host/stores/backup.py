"""The stores in the host's Backup and Restore."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import PurePath

from ...store.folder import HOME, TRANSIENT_FILES
from ...store.snapshots.destination import is_part_of_snapshots
from ...store.stores import Stores
from ..host_backup import File
from .handles import Handles
from .handover import Handover


class StoresBackup:
    def __init__(self, stores: Stores, handles: Handles, handover: Handover) -> None:
        self._stores, self._handles, self._handover = stores, handles, handover

    def during_backup(self) -> AbstractContextManager[None]:
        return self._stores.for_backup() if self._handover.serving else nullcontext()

    @contextmanager
    def during_restore(self, *, keeps_existing: bool) -> Iterator[None]:
        if not self._handover.serving:
            yield
            return
        with self._stores.for_restore():
            self._handles.release_all()
            yield

    def listed(self, files: list[File]) -> list[File]:
        """Also with the ledger off: there are snapshots then too, which a Restore must not clean away."""
        return [file for file in files if not _is_transient(PurePath(file["path"]))]


def _is_transient(path: PurePath) -> bool:
    parts = path.parts
    return is_part_of_snapshots(path) or (
        HOME in parts[:-1] and parts[parts.index(HOME) + 1] in (*TRANSIENT_FILES, "scratch")
    )
