"""The host's Backup and Restore, which copy files without telling anyone."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import PurePath
from typing import Any

from ...store.folder import HOME, TRANSIENT_FILES
from ...store.snapshots.destination import is_part_of_snapshots
from ...store.stores import Stores
from .. import a0
from ..registry import Function, Patch, Wrapper
from .handles import Handles
from .handover import Handover

MENDS = "Backup copies a store in mid-write, and Restore overwrites one that stays loaded."


def patch(stores: Stores, handles: Handles, handover: Handover) -> Patch:
    def around(scope: Callable[[], AbstractContextManager[None]], *, reload: bool) -> Wrapper:
        def wrap(original: Function) -> Function:
            async def method(*args: Any, **kwargs: Any) -> Any:
                if not handover.serving:
                    return await original(*args, **kwargs)
                # These run on a request's own loop, which the host blocks for the whole copy anyway.
                with scope():
                    if reload:
                        handles.release_all()
                    return await original(*args, **kwargs)

            return method

        return wrap

    wrappers = {
        "create_backup": around(stores.for_backup, reload=False),
        "restore_backup": around(stores.for_restore, reload=True),
        "test_patterns": _without_transient_files,
    }
    # Also with the ledger off: there are snapshots then too, which a Restore must not clean away.
    return Patch("backup", MENDS, service, wrappers)


def steady_patch(undecided: Callable[[], AbstractContextManager[None]]) -> Patch:
    """List it last: it takes the switch lock, which comes before all others."""

    def wrap(original: Function) -> Function:
        async def restore_backup(*args: Any, **kwargs: Any) -> Any:
            with undecided():
                return await original(*args, **kwargs)

        return restore_backup

    fault = "Restore deletes and rewrites this plugin's own files, which looks like an uninstall."
    return Patch("steady_restore", fault, service, {"restore_backup": wrap}, optional=True)


def service() -> Any:
    return a0.module("helpers.backup").BackupService


def _without_transient_files(original: Function) -> Function:
    async def test_patterns(*args: Any, **kwargs: Any) -> Any:
        return [found for found in await original(*args, **kwargs) if not _is_transient(found["path"])]

    return test_patterns


def _is_transient(path: str) -> bool:
    parts = PurePath(path).parts
    if is_part_of_snapshots(PurePath(path)):
        return True
    return HOME in parts[:-1] and parts[parts.index(HOME) + 1] in (*TRANSIENT_FILES, "scratch")
