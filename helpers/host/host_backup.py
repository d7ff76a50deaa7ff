"""The host's Backup and Restore, which copy files without telling anyone.

Both run on a request's own loop, which the host blocks for the whole copy anyway.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from inspect import signature
from typing import Any, Protocol

from . import a0
from .registry import Function, Patch

MENDS = "Backup copies a store or Hindsight's files in mid-write, and Restore overwrites them in use."
File = dict[str, Any]
"""An entry of the host's list."""


class FileOwner(Protocol):
    def during_backup(self) -> AbstractContextManager[None]: ...

    def during_restore(self, *, keeps_existing: bool) -> AbstractContextManager[None]: ...

    def listed(self, files: list[File]) -> list[File]:
        """What a Backup takes, and a Restore may clean away, in place of what the host found."""


def patch(owners: Sequence[FileOwner], undecided: Callable[[], AbstractContextManager[None]]) -> Patch:
    """`owners` are in the order of their locks. Within `undecided` the plugin neither starts nor stops."""

    def backup(original: Function) -> Function:
        async def create_backup(*args: Any, **kwargs: Any) -> Any:
            with ExitStack() as scopes:
                for owner in owners:
                    scopes.enter_context(owner.during_backup())
                return await original(*args, **kwargs)

        return create_backup

    def restore(original: Function) -> Function:
        async def restore_backup(*args: Any, **kwargs: Any) -> Any:
            policy = signature(original).bind(*args, **kwargs).arguments.get("overwrite_policy")
            # Restore deletes and rewrites this plugin's own files, which looks like an uninstall.
            with undecided(), ExitStack() as scopes:
                for owner in owners:
                    scopes.enter_context(owner.during_restore(keeps_existing=policy == "skip"))
                return await original(*args, **kwargs)

        return restore_backup

    def listing(original: Function) -> Function:
        async def test_patterns(*args: Any, **kwargs: Any) -> Any:
            files = await original(*args, **kwargs)
            for owner in owners:
                files = owner.listed(files)
            return files

        return test_patterns

    wrappers = {"create_backup": backup, "restore_backup": restore, "test_patterns": listing}
    return Patch("backup", MENDS, lambda: a0.module("helpers.backup").BackupService, wrappers)
