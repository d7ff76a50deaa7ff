"""When a store is in RAM: loading it, noticing changes under it, and letting it go."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ..core.events import Recovered
from .environment import Environment
from .errors import Damaged, StoreBusy, StoreRetired, damaged_ledger, is_damage, plain_errors
from .faiss_files import checkpoint
from .faiss_files.checkpoint import Overtaken
from .folder import Folder, stamp
from .ledger.session import Session
from .repair.recovery import Recovery
from .vectors.backfill import Backfill
from .vectors.reindex import Reindex

_ATTEMPTS = 3
_RESTORE_WAIT_SECONDS = 30


class SessionManager:
    """The one owner of a directory. It outlives its sessions, so a handle to it never goes stale."""

    def __init__(self, folder: Folder, env: Environment, *, read_only: bool) -> None:
        self.folder, self.env = folder, env
        self.writing = threading.RLock()
        self.reindex = Reindex(folder.name, env)
        self.session: Session | None = None
        self.backfill: Backfill | None = None
        self.last_used = env.clock()
        self.retired = False
        self._read_only = read_only
        self._survivor: Session | None = None
        # A dropped session that calls under way may still read, so that none of them loads on its loop.
        self._lingering: Session | None = None
        self._users: list[None] = []

    def in_use(self) -> AbstractContextManager[None]:
        """Keeps the store from being evicted. It takes no lock, so it may span an `await`."""
        return self

    # Not a generator, because each write enters it three times.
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

    @contextmanager
    def locked(self, *, to_write: bool = False) -> Iterator[Session]:
        self.wait_for_restore()
        with self.writing, plain_errors(self.folder.name):
            if self.retired:
                raise StoreRetired(f"Memory store '{self.folder.name}' was handed back to Agent Zero.")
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

    def _can_become_writer(self, session: Session) -> bool:
        """Makes the folder if it is missing."""
        if self._read_only or not session.refusal:
            return False
        try:
            self.folder.own().release()
        except (OSError, StoreBusy):
            return False
        return True

    def _load(self) -> Session:
        if not self.env.may_load.is_set():
            raise StoreBusy(f"Memory store '{self.folder.name}' is being restored from a backup. Try again.")
        session = Recovery(self.folder, self.env, self.writing, self._survivor).load(
            read_only=self._read_only
        )
        if not session.refusal:
            self._survivor = None
        self.session, self.backfill = session, Backfill(session, self.reindex)
        self._lingering = None
        self.env.count("loads")
        self.reindex.retarget(session)
        self.reindex.announce(session)
        return session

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

    def outdated(self) -> object:
        """Something true if the files are not what the session knows. It stays equal while they rest."""
        with self.writing:
            session = self.session
            if session is None:
                return None
            with session.moving:
                stamps = self.folder.stamps()
                changed = stamps != session.stamps
            return (stamps, stamp(self.folder.ledger)) if changed or session.ledger_disturbed() else None

    def refresh(self, *, force: bool = False) -> None:
        """Take in what others did to the files. A folder that was removed is not made again."""
        with self.writing, plain_errors(self.folder.name):
            if (session := self.session) and (
                force or self.outdated() or (self.folder.path.exists() and self._can_become_writer(session))
            ):
                self._drop(session)
                if not self.retired and (self._survivor or self.folder.contents()):
                    self._load()

    def checkpoint(self) -> None:
        """Bring the host's files up to date, if the store is loaded."""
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

    def unload(self, *, force: bool = False) -> bool:
        """Checkpoint and free the store. Without `force`, not if it is in use or was written meanwhile."""
        try:
            if force or not self.busy:
                self.checkpoint()
        finally:
            with self.writing, plain_errors(self.folder.name):
                session = self.session
                if session and (force or not (self.busy or checkpoint.is_behind(session))):
                    self._drop(session)
        return self.session is None
