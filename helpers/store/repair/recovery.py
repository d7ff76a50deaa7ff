"""Loading a store from whatever is in its folder."""

import sqlite3
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from filelock import BaseFileLock

from ...core.disk import require_readable
from ...core.events import Noted, Problem, Recovered
from ..environment import Environment
from ..errors import Damaged, DiskFault, StoreBusy, StoreError, is_damage, plain_errors
from ..faiss_files import checkpoint, knowledge, outside, stock_files, stock_pickle
from ..folder import MANIFEST, PICKLE, Folder, stamp
from ..ledger.database import Ledger, Reason
from ..ledger.session import Session
from ..ledger.state import Saved
from ..snapshots.rescue import rescue
from . import archive, salvage
from .copies import copy_aside

# A larger ledger gets SQLite's full check, and one of its history, only after an error.
THOROUGH_BELOW_BYTES = 32 << 20


class NeedsRepair(StoreError):
    """The store is damaged, and auto-recovery is off."""


def peek(folder: Folder) -> Ledger | None:
    """The ledger's state and last change, closed again. None when it is missing or damaged.

    Never for a store that this process has loaded: closing a file drops the process's SQLite locks on it.
    """
    try:
        if stamp(folder.ledger):
            with closing(
                (ledger := Ledger.open(folder.ledger, folder.name, writable=False, thorough=False)).db
            ):
                return ledger
    except (Damaged, UnicodeError):
        pass
    except sqlite3.Error as error:
        if not is_damage(error):
            raise
    require_readable(folder.ledger)
    return None


@dataclass
class Recovery:
    folder: Folder
    env: Environment
    write_lock: threading.RLock
    # The last session, when the files changed under it. What it has in RAM is one more survivor.
    survivor: Session | None = None
    faults: list[str] = field(default_factory=list)
    losses: list[str] = field(default_factory=list)
    quarantined: Path | None = None
    text_lost: bool = False
    reimport: bool = False
    # When the plugin first loaded a store in this folder, if that is still known.
    begun: float | None = None
    # Set when neither ledger nor checkpoint is whole: the ids that are known to be deleted.
    needs_snapshot: set[str] | None = None
    snapshot: Path | None = None

    def load(
        self, *, read_only: bool = False, on_fault: Callable[[DiskFault], None] | None = None
    ) -> Session:
        """`on_fault` may raise, to have no read-only session where the disk refuses the ledger."""
        name = self.folder.name
        if read_only:
            return self._load_read_only(StoreError(f"Memory store '{name}' was opened for reading only."))
        try:
            with plain_errors(name):
                peek(self.folder)  # A newer format is refused before anything is touched.
                lock = self.folder.own()
                try:
                    session = self._load_owned(lock)
                except BaseException:
                    lock.release()
                    raise
        except (StoreBusy, DiskFault) as refusal:
            if on_fault and isinstance(refusal, DiskFault):
                on_fault(refusal)
            if self.faults:
                self._note(str(refusal))
            self.env.events.emit(
                Problem("store_read_only", name, "Memory cannot be saved", str(refusal), "error")
            )
            return self._load_read_only(refusal)
        for kind in ("store_read_only", "store_damaged"):
            self.env.events.emit(Recovered(kind, name))
        return session

    def _load_read_only(self, refusal: StoreError) -> Session:
        with plain_errors(self.folder.name):
            stamps = self.folder.stamps()
            session = self._open_ledger(None)
            if session is None:
                files = self.folder.fingerprints()
                stock = stock_files.read(self.folder, files)
                entries, space = salvage.merge(stock, salvage.read_remains(self.folder), files)
                ledger = salvage.build(
                    None, Reason(self.env.now(), "adopted"), entries, space, Saved(change=1)
                )
                session = Session(self.folder, self.env, self.write_lock, ledger, None)
            session.ledger.db.rollback()
        session.refusal, session.stamps = refusal, stamps
        return session

    def _load_owned(self, lock: BaseFileLock) -> Session:
        folder = self.folder
        self.begun = folder.begun()
        folder.prepare()
        archive.bring_back(folder, self.env)
        stamps, acknowledged = folder.stamps(), self._acknowledged()
        # Hashing takes as long as reading the ledger, and needs no GIL.
        with ThreadPoolExecutor(1) as beside:
            hashing = beside.submit(folder.fingerprints)
            session = self._open_ledger(lock)
        rebuilt = session is None
        session = session or self._rebuild(hashing.result(), lock)
        try:
            session.stamps, session.files = stamps, hashing.result()
            if not rebuilt:
                self._check_log(session, acknowledged)
                self._reconcile_files(session)
            self._carry_over(session)
            self._fall_back_on_snapshot(session)
            if knowledge.read(folder) is None:
                self._quarantine([f"{MANIFEST} cannot be read"], [folder.path / MANIFEST])
            knowledge.reconcile(session, after_loss=self.reimport)
            folder.mark_used(self.env.now())
            self._report(session)
            if self.faults or not session.files:
                checkpoint.write(session)  # At once: stock would wipe what is there now.
        except BaseException:
            session.close()
            raise
        return session

    def _open_ledger(self, lock: BaseFileLock | None) -> Session | None:
        found = stamp(self.folder.ledger)
        if not found:
            return None
        thorough = found[1] < THOROUGH_BELOW_BYTES or self.survivor is not None
        reason = ""
        for again in (False, True):  # SQLite reports a read that failed once as corruption.
            if again and lock:  # A reader changes nothing, so it may take what it can get.
                require_readable(self.folder.ledger)
            try:
                return self._open_session(lock, thorough=thorough)
            except Damaged as error:
                reason = str(error)
            except (AttributeError, TypeError, UnicodeError):
                reason = "the ledger holds altered values"
            except sqlite3.Error as error:
                if not is_damage(error):
                    raise
                reason = "the ledger is cut short or altered"
        self.faults.append(reason)
        return None

    def _rebuild(self, files: dict[str, str], lock: BaseFileLock) -> Session:
        """Adopt a store that has no ledger, or replace a ledger that is damaged."""
        folder = self.folder
        stock = stock_files.read(folder, files)
        if not stamp(folder.ledger) and stamp(folder.used):
            self.faults.append("the ledger is missing")
        had_ledger = bool(self.faults)
        if had_ledger or stock.faults:
            self._quarantine(stock.faults, folder.contents())
        remains = salvage.read_remains(folder)
        entries, space = salvage.merge(stock, remains, files)
        if had_ledger:
            self.losses.append("the history of changes")
        self.text_lost = bool(self.faults) and not stock.whole
        if remains.total is not None and len(entries) < remains.total:
            self.losses.append(f"{remains.total - len(entries):,} memories")
        elif remains.total is not None and len(entries) > remains.total and remains.wrote(files):
            self.losses.append(f"{len(entries) - remains.total:,} of the latest deletes")
        elif remains.total is None and self.text_lost:
            self.losses.append("any memories in the parts that cannot be read")
        elif remains.total is None and had_ledger:
            self.losses.append("any change made in the seconds after the last checkpoint")
        if self.text_lost and (remains.total is None or len(entries) < remains.total):
            self.needs_snapshot = {*remains.deleted, *(remains.state.purged if remains.state else ())}
        listed = {key for entry in (knowledge.read(folder) or {}).values() for key in entry.get("ids", ())}
        self.reimport = bool(self.faults) or listed.isdisjoint(stock.entries)
        vectors = sum(entry.vector is not None for entry in entries)
        saved = Saved(
            change=1, vectors=vectors, model=stock.model, files=files, sound=bool(files) and not self.faults
        )
        cause = "recovery" if self.faults else "adopted"
        salvage.build(folder, Reason(self.env.now(), cause), entries, space, saved)
        return self._open_session(lock, thorough=False)

    def _open_session(self, lock: BaseFileLock | None, *, thorough: bool) -> Session:
        ledger = Ledger.open(self.folder.ledger, self.folder.name, writable=bool(lock), thorough=thorough)
        try:
            ledger.check_history(after=0 if thorough else ledger.state.saved.change)
            return Session(self.folder, self.env, self.write_lock, ledger, lock)
        except BaseException:
            ledger.db.close()
            raise

    def _acknowledged(self) -> int:
        """The last change that a killed process had committed. The number stands twice, as its own check."""
        noted = self.folder.head.read_bytes() if stamp(self.folder.head) else b""
        return int(noted[:20]) if noted.isdigit() and noted[:20] == noted[20:] else 0

    def _check_log(self, session: Session, acknowledged: int) -> None:
        if acknowledged > session.ledger.head:
            self.faults.append("the ledger's log is damaged or missing, or the ledger is an older copy")
            missing = acknowledged - session.ledger.head
            self.losses.append(f"whichever of its last {missing:,} changes no checkpoint had yet")
            self.folder.head.unlink()

    def _reconcile_files(self, session: Session) -> None:
        verdict = outside.judge(session)
        theirs, folder = verdict.theirs, self.folder
        if verdict.faults:
            if verdict.ahead:
                self.faults.append("the ledger is older than the checkpoint")
                self.losses.append("the history of the changes between them")
            ours = (folder.ledger, folder.wal)
            self._quarantine(verdict.faults, [path for path in folder.contents() if path not in ours])
        # Stock may have run for months before it damaged its files.
        by_stock = theirs and not (
            PICKLE in session.files and stock_pickle.written_here(folder.path / PICKLE)
        )
        newer = by_stock or verdict.ahead
        if theirs and (not verdict.faults or (newer and theirs.whole)):
            self.reimport = outside.take_in(session, theirs, ahead=verdict.ahead)
        elif verdict.changed:
            if by_stock:
                self.losses.append("any changes that Agent Zero made to it while the plugin was off")
            elif verdict.ahead:
                self.losses.append("edits, deletes and any unreadable memories among those changes")
            rescued = outside.never_seen(session, [*theirs.entries.values()]) if theirs and newer else []
            saved = session.ledger.state.saved.but(files=dict(session.files), sound=False)
            session.commit(session.why("recovery"), rescued, saved=saved, staged=None)

    def _carry_over(self, session: Session) -> None:
        if not (old := self.survivor):
            return
        entries, deleted = old.carry(None if self.text_lost else list(old.unsaved))
        ours, theirs = session.view.space, old.view.space
        if not ours.dimension and theirs.dimension:
            session.set_state(space=theirs.but(generation=ours.generation))
        elif (ours.model, ours.dimension) != (theirs.model, theirs.dimension):
            entries = [entry._replace(vector=None) for entry in entries]
        add = [
            e for e in entries if (found := session.index.find(e.id)) is None or found.content != e.content
        ]
        session.commit(session.why("recovery"), add, deleted)
        self.losses = [loss for loss in self.losses if "history" in loss]

    def _fall_back_on_snapshot(self, session: Session) -> None:
        if self.needs_snapshot is None or self.survivor:
            return
        self.snapshot = rescue(session, since=self.begun, gone=self.needs_snapshot)
        if self.snapshot:
            self.losses = ["any changes since that snapshot"]

    def _quarantine(self, faults: list[str], files: list[Path]) -> None:
        self.faults += faults
        policy, name = self.env.policy(), self.folder.name
        if files and not self.quarantined:  # Also when we may not repair: stock would wipe them.
            self.quarantined = copy_aside(self.folder, files, policy.quarantine_dir, self.env.now())
        if not policy.auto_recover:
            message = (
                f"Memory store '{name}' is damaged: {'; '.join(self.faults)}. Nothing was changed. "
                "Switch on auto_recover_enabled to rebuild it from what survives."
            )
            self.env.events.emit(
                Problem("store_damaged", name, "A memory store is damaged", message, "error")
            )
            raise NeedsRepair(message)

    def _report(self, session: Session) -> None:
        if notice := outside.mass_loss_notice(session):
            self.env.events.emit(notice)
        if not self.faults:
            return
        name, index = self.folder.name, session.index
        empty = not len(index) and any("memories" in loss for loss in self.losses)
        parts = [f"Memory store '{name}' was damaged: {'; '.join(self.faults)}."]
        if empty:
            parts.append("No memory could be read, so the store starts empty. Restore it from a backup.")
        else:
            source = f", with the help of the snapshot {self.snapshot}" if self.snapshot else ""
            parts.append(f"It was rebuilt with {len(index):,} memories{source}.")
            parts.append(
                f"Not recovered: {', and '.join(self.losses)}." if self.losses else "Nothing was lost."
            )
        if index.waiting:
            parts.append(f"{index.waiting:,} of them are being embedded again.")
        if self.quarantined:
            parts.append(f"The files as they were found are kept in {self.quarantined}.")
        lossy = any("history" not in loss for loss in self.losses)
        kind, title = (
            ("store_lost", "Memories may be lost") if lossy else ("store_repaired", "Memory was repaired")
        )
        severity = "error" if lossy else "warning"
        self.env.events.emit(Problem(kind, name, title, " ".join(parts), severity, passing=not lossy))  # type: ignore[arg-type]
        self.env.count("recoveries")
        self._note("no memory could be read" if empty else None)

    def _note(self, error: str | None) -> None:
        outcome = {
            "attempted": True,
            "quarantined_to": self.quarantined and str(self.quarantined),
            "at": self.env.now(),
            "rebuild_success": error is None,
            "rebuild_error": error,
        }
        self.env.events.emit(Noted("auto_recover", {self.folder.name: outcome}))
