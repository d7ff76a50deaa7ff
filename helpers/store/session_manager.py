"""Loading a store, noticing changes under it, and unloading it."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from ..core.events import Problem, Recovered
from .environment import Environment
from .errors import (
    Damaged,
    DiskFault,
    Overtaken,
    StoreBusy,
    StoreRetired,
    damaged_ledger,
    is_damage,
    plain_errors,
)
from .faiss_files import checkpoint, knowledge
from .folder import Folder, stamp
from .ledger import purge
from .ledger.session import Session
from .repair.health import check_files
from .repair.recovery import Recovery
from .vectors.backfill import Backfill
from .vectors.reindex import Reindex

_ATTEMPTS = 3
_RESTORE_WAIT_SECONDS = 30
_BACKUP_WAIT_SECONDS = 300
_READER_POLLS, _POLL_SECONDS = 300, 0.1


class SessionManager:
    """The one owner of a directory. It outlives its sessions, so a handle to it never goes stale."""

    def __init__(self, folder: Folder, env: Environment, *, read_only: bool) -> None:
        self.folder, self.env = folder, env
        self._write_lock = threading.RLock()  # Guards the ledger and `session`. Reads from RAM take none.
        self.reindex = Reindex(folder.name, env)
        self.session: Session | None = None
        self.backfill: Backfill | None = None
        self.last_used = env.clock()
        self.retired = False
        # Whether a host is there to serve the store in stock's way, and why it has to.
        self.has_stock = False
        self.no_ledger: str | None = None
        self._read_only = read_only
        self._survivor: Session | None = None
        # A dropped session that calls under way may still read, so that none of them loads on its loop.
        self._lingering: Session | None = None
        self._users: list[None] = []

    # `Store.in_use`. Not a generator, because each write enters it three times.
    def __enter__(self) -> None:
        self._users.append(None)

    def __exit__(self, *_: object) -> None:
        self.last_used = self.env.clock()
        self._users.pop()
        if not self._users:
            self._lingering = None

    @property
    def busy(self) -> bool:
        backfill = self.backfill
        return bool(self._users) or bool(backfill and backfill.has_work)

    def reading(self) -> Session:
        """For reads from RAM, which take no lock once the store is loaded."""
        self.last_used = self.env.clock()
        return self.session or self._lingering or self.loaded()

    def loaded(self) -> Session:
        with self.locked() as session:
            return session

    def exclusive(self) -> AbstractContextManager[object]:
        return self._write_lock

    @contextmanager
    def locked_as_is(self) -> Iterator[Session | None]:
        """Take the write lock, and load nothing."""
        with self._write_lock, plain_errors(self.folder.name):
            yield self.session

    @contextmanager
    def locked(self, *, to_write: bool = False) -> Iterator[Session]:
        """Take the write lock, and load the store if it is not loaded or its ledger was disturbed."""
        self.wait_for_restore()
        with self._write_lock, plain_errors(self.folder.name):
            if self.retired:
                handed_back = f"Memory store '{self.folder.name}' was handed back to Agent Zero."
                raise StoreRetired(self.no_ledger or handed_back)
            session = self.session
            if session and (session.ledger_disturbed() or (to_write and self._can_become_writer(session))):
                self._drop(session)
            session = self.session or self._load()
            try:
                yield session
            except (Damaged, sqlite3.Error) as error:
                if isinstance(error, sqlite3.Error) and not is_damage(error):
                    raise
                session.broken = True
                raise damaged_ledger(self.folder.name) from error

    def wait_for_restore(self) -> None:
        if self.session is None:
            self.env.may_load.wait(_RESTORE_WAIT_SECONDS)

    def follow_backup(self) -> None:
        """Keep SQLite from moving the log into the ledger's file during a Backup, and let it afterwards."""
        with self.locked_as_is() as session:
            if session and not (session.refusal or session.ledger_disturbed()):
                with session.touching_ledger():
                    pages = 1000 if self.env.may_rewrite.is_set() else 0
                    session.ledger.db.execute(f"PRAGMA wal_autocheckpoint={pages}")

    def wait_for_readers(self) -> bool:
        """Until the ledger's file has all of its log, which a snapshot under way prevents. Writes go on."""
        for _ in range(_READER_POLLS):
            with self.locked_as_is() as session:
                if not session or session.refusal or session.ledger_disturbed():
                    return True
                with session.touching_ledger():
                    if session.ledger.catch_up():
                        return True
            time.sleep(_POLL_SECONDS)
        return False

    def _can_become_writer(self, session: Session) -> bool:
        """Whether a read-only session could take the folder's lock now. Creates the folder if needed."""
        try:
            return not self._read_only and session.refusal is not None and self.folder.is_free()
        except OSError:
            return False

    def _load(self) -> Session:
        if not self.env.may_load.is_set():
            raise StoreBusy(f"Memory store '{self.folder.name}' is being restored from a backup. Try again.")
        may_leave = self.has_stock and not self._survivor
        try:
            session = self._recover(_raise if may_leave else None)
        except DiskFault:
            if not may_leave:
                raise
            session = self._recover(self._leave_to_stock)  # A fault that comes once says nothing of the disk.
        if not session.refusal:
            self._survivor = None
            self.env.events.emit(Recovered("store_no_ledger", self.folder.name))
        self.session, self.backfill = session, Backfill(session, self.reindex)
        self._lingering = None
        if not self.env.may_rewrite.is_set():
            self.follow_backup()
        self.env.count("loads")
        self.reindex.retarget(session)
        self.reindex.announce(session)
        return session

    def _recover(self, on_fault: Callable[[DiskFault], None] | None) -> Session:
        recovery = Recovery(self.folder, self.env, self._write_lock, self._survivor)
        return recovery.load(read_only=self._read_only, on_fault=on_fault)

    def _leave_to_stock(self, fault: DiskFault) -> None:
        """Where the disk keeps refusing a ledger, and stock would lose nothing."""
        if not self._stock_can_serve():
            return
        name, cause = self.folder.name, getattr(fault.__cause__, "strerror", None) or fault.__cause__
        self.no_ledger = (
            f"Memory store '{name}' cannot have a ledger on its disk: {cause}. Agent Zero saves it in its "
            "own way, so it has no history or keyword search, and a kill during a save can damage it. "
            "Mend that or move it to a local disk, and restart Agent Zero."
        )
        self.retired = True
        self.env.events.emit(Recovered("store_read_only", name))
        self.env.events.emit(Problem("store_no_ledger", name, "A memory store has no ledger", self.no_ledger))
        raise StoreRetired(self.no_ledger)

    def _stock_can_serve(self) -> bool:
        try:
            health = check_files(self.folder)
        except (OSError, sqlite3.Error):
            return False  # The read-only load meets it again, and reports it.
        return not (health.damage or health.behind or health.archived) and self.folder.takes_writes()

    def _drop(self, session: Session) -> None:
        """End a session with no checkpoint. If its folder is still there, what it has in RAM is kept."""
        folder = self.folder
        same_folder = (stamp(folder.path) or (0,))[0] == session.directory
        emptied = not stamp(folder.ledger) and not any(folder.stamps())
        if session.ledger_disturbed() and same_folder and not emptied and not session.refusal:
            self._survivor = session
        self._lingering = session if self._users else None
        self.session = self.backfill = None
        session.close()

    def refresh(self, *, force: bool = False) -> None:
        """Take in what others did to the files. A folder that was removed is not made again."""
        with self.locked_as_is() as session:
            if session and (
                force
                or session.outside_change()
                or (self.folder.path.exists() and self._can_become_writer(session))
            ):
                self._drop(session)
                if not self.retired and (self._survivor or self.folder.contents()):
                    self._load()

    def checkpoint(self) -> None:
        """Bring the host's files up to date, if the store is loaded."""
        self.env.may_rewrite.wait(_BACKUP_WAIT_SECONDS)
        for attempt in range(_ATTEMPTS):
            self.refresh()
            session = self.session
            if session is None or not checkpoint.is_behind(session):
                return
            try:
                with plain_errors(self.folder.name):
                    checkpoint.write(session)
            except Overtaken:
                if attempt == _ATTEMPTS - 1:
                    raise
            else:
                self.env.events.emit(Recovered("store_checkpoint", self.folder.name))
                return

    def flush(self, *, unarchive: bool = False) -> None:
        """Leave the store's files such that stock reads every memory. Loads it only if they are not."""
        with self.locked_as_is() as was_loaded:
            last_used = self.last_used
            if self.no_ledger:
                return
            if not was_loaded:
                health = check_files(self.folder)
                unsound = health.behind or health.changed_outside or health.damage or stamp(self.folder.wal)
                needed = unsound or (health.archived and unarchive)
                if not needed or health.newer_format or not self.folder.is_free():
                    return
            elif knowledge.read(self.folder) is None:  # The host writes it in place, and needs it to load.
                self.refresh(force=True)
            with self.locked() as session:
                if not session.refusal:
                    purge.scrub(session)
        self.checkpoint()
        if not was_loaded and self.last_used == last_used:
            self.unload()

    def unload(self, *, force: bool = False) -> bool:
        """Checkpoint and free the store. Without `force`, not if it is in use or was written meanwhile."""
        try:
            if force or not self.busy:
                self.checkpoint()
        finally:
            with self.locked_as_is() as session:
                if session and (force or not (self.busy or checkpoint.is_behind(session))):
                    self._drop(session)
        return self.session is None


def _raise(fault: DiskFault) -> None:
    raise fault
