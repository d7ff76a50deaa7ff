"""The host's Backup and Restore, which copy files without telling anyone."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

from ...store.folder import HOME, TRANSIENT_FILES
from .. import a0
from ..registry import Function, Patch, Wrapper

if TYPE_CHECKING:
    from . import StoresArea

MENDS = "Backup copies a store in mid-write, and Restore overwrites one that stays loaded."


def patch(area: "StoresArea") -> Patch:
    def around(scope: Callable[[], AbstractContextManager[None]], *, reload: bool) -> Wrapper:
        def wrap(original: Function) -> Function:
            async def method(*args: Any, **kwargs: Any) -> Any:
                if not area.serving:
                    return await original(*args, **kwargs)
                # These run on a request's own loop, which the host blocks for the whole copy anyway.
                with scope():
                    if reload:
                        area.handles.let_go_of_all()
                    return await original(*args, **kwargs)

            return method

        return wrap

    wrappers = {
        "create_backup": around(area.stores.for_backup, reload=False),
        "restore_backup": around(area.stores.for_restore, reload=True),
        "test_patterns": _without_transient_files,
    }
    return Patch(
        "backup",
        MENDS,
        lambda: a0.module("helpers.backup").BackupService,
        wrappers,
        enabled=lambda: area.serving or area.runtime.settings().ledger_enabled,
    )


def _without_transient_files(original: Function) -> Function:
    async def test_patterns(*args: Any, **kwargs: Any) -> Any:
        return [found for found in await original(*args, **kwargs) if not _is_transient(found["path"])]

    return test_patterns


def _is_transient(path: str) -> bool:
    parts = PurePath(path).parts
    return HOME in parts[:-1] and parts[parts.index(HOME) + 1] in (*TRANSIENT_FILES, "scratch")
