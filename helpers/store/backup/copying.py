"""Copying one store, or the outbox, while its owner goes on writing. No lock of a store is taken."""

import errno
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ...core.events import Event, Problem
from ...core.sqlite import connect
from ..environment import Environment, StorePolicy
from ..errors import Damaged, Overtaken, StoreError
from ..folder import HOSTS_DATABASE, INDEX, PICKLE, Folder, digest, stamp, temporary
from ..ledger.database import Ledger, refuse_newer
from ..listing import PROJECT_PREFIX
from ..repair import archive
from ..snapshots import checks
from ..snapshots.destination import Destination
from ..snapshots.manifest import BEHAVIOUR, PROJECT_HEADER, File, LedgerCopy, OutboxCopy, StoreCopy
from ..store import Store

T = TypeVar("T")
ATTEMPTS = 5
PAGES_BETWEEN_PAUSES = 512
# On the stores' own disk, this much stays free, and room for a store's next checkpoint too.
RESERVE_BYTES = 256 << 20


@dataclass(frozen=True)
class Copier:
    destination: Destination
    env: Environment
    is_loaded: Callable[[Folder], bool]
    """By this process, which must then not open the ledger as a plain file: that drops SQLite's locks."""

    def store(self, folder: Folder, earlier: StoreCopy | None) -> StoreCopy | None:
        """None for a folder that holds nothing."""
        at, last = self.env.now(), earlier.ledger if earlier else None
        ledger = _until_still(lambda: self._memories(folder, last))
        behaviour = self._small(folder.path / BEHAVIOUR)
        if not (ledger or behaviour):
            return None
        in_project = folder.name.startswith(PROJECT_PREFIX)
        header = self._small(folder.path.parent / PROJECT_HEADER) if in_project else None
        return StoreCopy(at=at, ledger=ledger, behaviour=behaviour, project_header=header)

    def outbox(self, path: Path) -> OutboxCopy | None:
        def copy() -> OutboxCopy:
            before = stamp(path), stamp(_log_of(path))
            with checks.naming_damage("the outbox"), closing(connect(path, writable=False)) as db:
                db.executescript("BEGIN; PRAGMA schema_version")
                aside = self._back_up(db, path)
            _require_still(path, *before)
            return checks.keep_outbox(self.destination, aside)

        return _until_still(copy) if (stamp(path) or (0, 0))[1] else None

    def _small(self, path: Path) -> File | None:
        return self.destination.keep_bytes(path.read_bytes()) if stamp(path) else None

    def _memories(self, folder: Folder, last: LedgerCopy | None) -> LedgerCopy | None:
        require_ours(folder)
        if stamp(folder.archived) and not stamp(folder.ledger):
            if not (place := archive.locate(folder, self.env)):
                raise StoreError("it was archived, and its archive is missing")
            folder = Folder(folder.name, place)
        if stamp(folder.ledger):
            try:
                if found := self._ledger(folder, last):
                    return found
            except Damaged:
                if self.is_loaded(folder):
                    raise
        elif not (stamp(folder.path / INDEX) or stamp(folder.path / PICKLE) or stamp(folder.used)):
            return None
        return self._as_it_would_load(folder, last)

    def _ledger(self, folder: Folder, last: LedgerCopy | None) -> LedgerCopy | None:
        """None if Agent Zero has saved memories without it."""
        before = stamp(folder.ledger), stamp(folder.wal)
        try:
            with checks.naming_damage("the ledger"), closing(connect(folder.ledger, writable=False)) as db:
                db.execute("BEGIN")  # One view for the signature and the copy.
                refuse_newer(db, folder.name)
                ledger = Ledger(db)
                if not self.is_loaded(folder) and _is_outdated(folder, ledger):
                    return None
                signature = _signature(ledger)
                if last and last.signature == signature and self.destination.has(last):
                    return last
                aside = self._back_up(db, folder.ledger)
        finally:
            _require_still(folder.ledger, *before)
        return checks.keep_ledger(self.destination, aside, folder.name, signature)

    def _back_up(self, source: sqlite3.Connection, path: Path) -> Path:
        """`source` is in a transaction that has read. Otherwise each write would start the copy anew."""
        self._require_room([path, _log_of(path)], 1)
        aside = self.destination.aside()
        aside.touch(mode=path.stat().st_mode & 0o666 | 0o600)
        with closing(sqlite3.connect(aside, isolation_level=None)) as copy:
            copy.executescript(
                "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF"
            )
            for side in (source, copy):
                side.execute(checks.SMALL_CACHE)
            source.backup(copy, pages=PAGES_BETWEEN_PAUSES, progress=lambda *_: self.destination.pause())
        return aside

    def _as_it_would_load(self, folder: Folder, last: LedgerCopy | None) -> LedgerCopy:
        """For a store that stock keeps, or that needs a repair: the ledger that a load of a copy makes."""
        files = [*folder.contents(), *filter(stamp, [folder.used])]
        stamps = [stamp(path) for path in folder.contents()]
        if last and last.signature == str(stamps) and self.destination.has(last):
            return last
        self._require_room(files, 4)
        with temporary(self.destination.aside()) as scratch:
            twin = Folder(folder.name, scratch / "store")
            twin.home.mkdir(parents=True)
            with suppress(FileNotFoundError):
                for path in files:
                    shutil.copyfile(path, twin.path / path.relative_to(folder.path))
            if stamps != [stamp(path) for path in folder.contents()]:
                raise Overtaken("its files kept changing while they were read")
            _load(twin, StorePolicy.under(scratch), self.env.now)
            return checks.keep_ledger(self.destination, twin.ledger, folder.name, str(stamps))

    def _require_room(self, sources: list[Path], copies: int) -> None:
        size = sum(found[1] for path in sources if (found := stamp(path)))
        shared = sources[0].stat().st_dev == self.destination.data.stat().st_dev
        needed = copies * size + shared * (size + RESERVE_BYTES)
        if (free := shutil.disk_usage(self.destination.data).free) < needed:
            raise OSError(errno.ENOSPC, f"{free >> 20:,} MB are free, and {(needed >> 20) + 1:,} are needed")


def require_ours(folder: Folder) -> None:
    if (newer := stamp(folder.path / HOSTS_DATABASE)) and newer[2] / 1e9 > (folder.last_used() or 0):
        raise StoreError(f"this Agent Zero keeps it in {HOSTS_DATABASE}, which only its own Backup saves")


def _until_still(copy: Callable[[], T]) -> T:
    for _ in range(ATTEMPTS - 1):
        with suppress(Overtaken):
            return copy()
    return copy()


def _log_of(database: Path) -> Path:
    return database.with_name(f"{database.name}-wal")


def _require_still(database: Path, before: object, log_before: object) -> None:
    """A database without a log is read without locks, which is right only if nobody began to write."""
    if not log_before and stamp(database) != before:
        raise Overtaken("it kept changing while it was read")


def _is_outdated(folder: Folder, ledger: Ledger) -> bool:
    state, log, pickle = ledger.state, stamp(folder.wal), stamp(folder.path / PICKLE)
    if not pickle or (log and pickle[2] <= log[2]):  # The second: another process has the store loaded.
        return False
    known = [saved.files.get(PICKLE) for saved in (state.saved, state.staged) if saved]
    return digest(folder.path / PICKLE) not in known


def _signature(ledger: Ledger) -> str:
    state = ledger.state
    # These show a backfill without reading every vector. A restore embeds the few that they may miss.
    vectors = ledger.db.execute(
        f"SELECT (SELECT max(version) FROM {state.vectors_table}), page_count - freelist_count"
        " FROM pragma_page_count, pragma_freelist_count"
    ).fetchone()
    return str((*ledger.last_change, state.floor, state.space.generation, *vectors, state.scrub))


def _load(twin: Folder, policy: StorePolicy, now: Callable[[], float]) -> None:
    """Raises Damaged rather than pass off what is left of a store as the store."""
    env, losses = Environment(lambda: policy, now=now), []

    def note(event: Event) -> None:
        if isinstance(event, Problem) and event.kind == "store_lost":
            losses.append(event)

    env.events.subscribe(note)
    with closing(Store(twin.name, twin.path, env)) as store:
        store.load()
    if losses:
        raise Damaged("it is damaged, and needs a repair first")
