"""The ways in which a command opens a store: to change it, to read it, and to try a repair on a copy."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..core.events import Event, Problem
from ..store.environment import Environment, StorePolicy
from ..store.errors import StoreBusy, StoreError, plain_errors
from ..store.folder import Folder
from ..store.repair.health import check_files
from ..store.store import Store
from .command import Result
from .installation import Installation, is_used

HOW_TO_STOP = "Stop it first (in its container: supervisorctl stop run_ui), or use the plugin's dashboard."


@dataclass
class Opened:
    store: Store
    found: list[Problem] = field(default_factory=list)
    """What loading the store brought to light."""

    def result(self, lines: list[str], data: dict[str, Any], **options: bool) -> Result:
        """A command that had to repair its store first says so."""
        notices = [problem.message for problem in self.found]
        return Result([*notices, *lines], {"store": self.store.name, **data, "notices": notices}, **options)


def is_locked(folder: Folder) -> bool:
    """Whether the plugin has the store loaded. Unlike `Folder.own`, this writes nothing."""
    try:
        with (folder.home / "lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def refuse_if_running(installation: Installation, folder: Folder) -> None:
    if (pid := installation.pid) or is_locked(folder):
        who = f"Agent Zero (process {pid})" if pid else "Agent Zero or another command"
        raise StoreBusy(f"Store '{folder.name}' is in use by {who}, so nothing was changed. {HOW_TO_STOP}")


@contextmanager
def changing(installation: Installation, folder: Folder, *, repair: bool = False) -> Iterator[Opened]:
    """Leaves a checkpoint behind, so that Agent Zero sees the change with or without the plugin."""
    refuse_if_running(installation, folder)
    policy = replace(installation.policy, auto_recover=True) if repair else installation.policy
    with _open(folder, policy) as opened:
        # A store that does not exist yet is made by its first write, so a refused import leaves nothing.
        if is_used(folder):
            opened.store.require_writable()
        yield opened


def reading(
    installation: Installation, folder: Folder, policy: StorePolicy | None = None
) -> AbstractContextManager[Opened]:
    """The store as Agent Zero would find it. None of its files is changed."""
    if is_locked(folder) or _is_settled(folder):
        return _open(folder, policy or installation.policy, read_only=True)
    return rehearsing(installation, folder)  # The ledger alone lacks what stock wrote with the plugin off.


def _is_settled(folder: Folder) -> bool:
    if folder.wal.exists():
        return False
    with plain_errors(folder.name):
        health = check_files(folder)
    if health.archived:
        raise StoreError(f"Store '{folder.name}' is archived. `repair` brings it back.")
    return not (health.damage or health.behind or health.changed_outside)


@contextmanager
def rehearsing(installation: Installation, folder: Folder) -> Iterator[Opened]:
    """Loads a private copy, with every repair that this takes."""
    with TemporaryDirectory(prefix="memory-hardening-") as scratch:
        copy, policy = Folder(folder.name, Path(scratch, "store")), StorePolicy.under(Path(scratch))
        ours = installation.policy  # Recovery may read its snapshots.
        policy = replace(policy, backup_dir=ours.backup_dir, backups_note=ours.backups_note)
        try:
            copy.home.mkdir(parents=True)
            if folder.begun():
                shutil.copy2(folder.home / ".gitignore", copy.home)
            for path in (*folder.contents(), *filter(Path.exists, (folder.head, folder.used))):
                shutil.copyfile(path, copy.path / path.relative_to(folder.path))
        except OSError as error:
            raise StoreError(
                f"Store '{folder.name}' could not be copied to be checked: {error}. "
                "If the disk is full, set TMPDIR to a folder with room for the store."
            ) from None
        with _open(copy, policy) as opened:
            opened.store.load()
            opened.found[:] = [_as_a_forecast(problem, scratch) for problem in opened.found]
            yield opened


def _as_a_forecast(problem: Problem, scratch: str) -> Problem:
    sentences = [part.rstrip(".") for part in problem.message.split(". ") if scratch not in part]
    return replace(problem, message=f"Tried on a copy: {'. '.join(sentences)}.")


@contextmanager
def _open(folder: Folder, policy: StorePolicy, *, read_only: bool = False) -> Iterator[Opened]:
    env = Environment(lambda: policy)
    opened = Opened(Store(folder.name, folder.path, env, read_only=read_only))

    def note(event: Event) -> None:
        if isinstance(event, Problem):
            opened.found.append(event)

    env.events.subscribe(note)
    with closing(opened.store):
        yield opened
