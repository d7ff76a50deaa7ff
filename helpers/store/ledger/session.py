"""A store while it is loaded: its ledger, its index, and the one way to change both."""

import os
import shutil
import sqlite3
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace

from filelock import BaseFileLock

from ...core.origin import origin
from ..environment import Environment
from ..errors import Damaged, Overtaken, StoreError, is_damage
from ..folder import Folder, Stamp, stamp
from ..hybrid import Hybrid
from ..index import Index
from ..records import Change, Columns, Entry
from ..words import Words
from .database import Ledger, Reason
from .state import Space


@dataclass(frozen=True, slots=True)
class View:
    """What readers use. It is replaced whole, so vectors are never seen under another model's name."""

    index: Index
    words: Words
    hybrid: Hybrid
    space: Space


class Session:
    """Hold the write lock for any use of the ledger. A session without `folder_lock` is read-only."""

    def __init__(
        self,
        folder: Folder,
        env: Environment,
        write_lock: threading.RLock,
        ledger: Ledger,
        folder_lock: BaseFileLock | None,
    ) -> None:
        self.folder, self.env, self.ledger = folder, env, ledger
        self._folder_lock = folder_lock  # Keeps other processes from writing, until `close`.
        self._checkpoint_lock = threading.Lock()  # One checkpoint at a time. Taken before the write lock.
        self._write_lock = write_lock  # The `SessionManager`'s.
        self._files_lock = threading.Lock()  # Guards the host's files and `stamps`. Taken last.
        self._head_file: int | None = None
        self.refusal: StoreError | None = None
        self._closed = False
        # RAM may no longer agree with the ledger, or the ledger is damaged: load again.
        self.broken = False
        self.view = self._read_view()
        # The ids that no checkpoint has yet, each with its last change.
        self.unsaved = dict.fromkeys(ledger.touched_since(ledger.state.saved.change), ledger.head)
        self.unsaved |= ledger.state.purged
        # By id, the texts that the model in use will not embed.
        self.refused: dict[str, str] = {}
        self.directory = (stamp(folder.path) or (0,))[0]
        self._ledger_stamps = self._stamp_ledger()
        # The host's files as we last saw them.
        self.stamps: tuple[Stamp, ...] = ()
        self.files: dict[str, str] = {}

    @property
    def index(self) -> Index:
        return self.view.index

    def _read_view(self) -> View:
        index = Index()
        for batch in self.ledger.live():
            index.apply(batch)
        if not len(index) == len(index.ids) == self.ledger.total:
            raise Damaged(f"the ledger holds {len(index):,} memories but counts {self.ledger.total:,}")
        return View(index, words := Words(index), Hybrid(index, words), self.ledger.state.space)

    def refused_slots(self) -> list[int]:
        index = self.index
        slots = ((index.slot(key), text) for key, text in self.refused.copy().items())
        return [
            at for at, text in slots if at is not None and index.is_waiting(at) and index.texts[at] == text
        ]

    def rebuild_index(self) -> None:
        broken, self.broken = self.broken, True
        self.view = self._read_view()
        self.broken = broken

    def why(self, cause: str | None = None, note: str = "") -> Reason:
        """Without a `cause`, the one in the caller's context."""
        found = origin.get()
        if cause or not found:
            return Reason(self.env.now(), cause or "other", note=note)
        return Reason(self.env.now(), found.cause, found.chat, note)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Take the write lock for a step of background work, which must not outlive this session."""
        with self._write_lock:
            if self._closed or self.ledger_disturbed():
                raise Overtaken(
                    f"The files of memory store '{self.folder.name}' changed while it was at work."
                )
            yield

    def checkpointing(self) -> AbstractContextManager[object]:
        return self._checkpoint_lock

    @contextmanager
    def replacing_files(self) -> Iterator[None]:
        with self._files_lock:
            if self._closed or self.folder.stamps() != self.stamps:
                raise Overtaken(f"Someone else has changed the files of memory store '{self.folder.name}'.")
            try:
                yield
            finally:
                self.stamps = self.folder.stamps()

    def outside_change(self) -> object:
        """Something true if the files are not what this session knows. It stays equal while they rest."""
        with self._write_lock, self._files_lock:
            stamps = self.folder.stamps()
            changed = stamps != self.stamps or self.ledger_disturbed()
        return (stamps, stamp(self.folder.ledger)) if changed else None

    @contextmanager
    def touching_ledger(self) -> Iterator[None]:
        """Around whatever may write to the ledger's files, so that only others' writes look foreign."""
        if self.refusal:
            raise type(self.refusal)(*self.refusal.args)
        try:
            yield
        except (Damaged, sqlite3.Error) as error:
            self.broken |= isinstance(error, Damaged) or is_damage(error)
            raise
        finally:
            try:
                self._ledger_stamps = self._stamp_ledger()
            except OSError:
                self.broken = True

    @contextmanager
    def transaction(self) -> Iterator[Ledger]:
        with self.touching_ledger(), self.ledger.transaction():
            yield self.ledger
        space = self.ledger.state.space
        if space.generation != self.view.space.generation:
            self.refused = {}
            self.rebuild_index()
        elif space is not self.view.space:
            self.view = replace(self.view, space=space)

    def set_state(self, **changes: object) -> None:
        with self.transaction() as ledger:
            ledger.set_state(**changes)

    def commit(
        self, why: Reason, add: Sequence[Entry], remove: Iterable[str] = (), **state: object
    ) -> Change:
        """One change. An entry replaces the memory with its id, whose vector it keeps for the same text."""
        index, added = self.index, {entry.id: entry for entry in add}
        slots = {key: slot for key in (*remove, *added) if (slot := index.slot(key)) is not None}
        for key, slot in slots.items():
            if key in added and added[key].vector is None and added[key].text == index.texts[slot]:
                added[key] = added[key]._replace(vector=index.entry(slot, with_vector=True).vector)
        if not added and not slots:
            if state:
                self.set_state(**state)
            return Change()
        with self.transaction() as ledger:
            removed = [(index.versions[slot], key in added) for key, slot in slots.items()]
            numbers = ledger.append(why, entries := list(added.values()), removed)
            if state:
                ledger.set_state(**state)
        broken, self.broken = self.broken, True
        index.apply(Columns.of(numbers, entries), slots)
        self.broken = broken
        self.unsaved.update(dict.fromkeys((*slots, *added), ledger.head))
        self._note_head()
        return Change(ledger.head, tuple(added), tuple(slots))

    def fill(self, entries: Iterable[Entry], *, target: bool = False) -> None:
        """Store the vectors of `entries`, for those whose text is still what was embedded."""
        index, state = self.index, self.ledger.state
        table = state.target_table if target else state.vectors_table
        found = {
            slot: entry.vector
            for entry in entries
            if entry.vector and (slot := index.slot(entry.id)) is not None
            if index.texts[slot] == entry.text and (target or index.is_waiting(slot))
        }
        if not found:
            return
        with self.transaction() as ledger:
            for slot, vector in found.items():
                version = index.versions[slot]
                ledger.put_vector(table, version, vector, ledger.stored_text(version))
        if not target:
            for slot, vector in found.items():
                index.fill(slot, vector)

    def clear_target(self, **state: object) -> None:
        with self.transaction() as ledger:
            ledger.db.execute(f"DELETE FROM {ledger.state.target_table}")
            ledger.set_state(**state)

    def cut_over(self, space: Space) -> None:
        """The target's vectors become the ones in use, and the old ones go."""
        with self.transaction() as ledger:
            ledger.db.execute(f"DELETE FROM {ledger.state.vectors_table}")
            ledger.set_state(space=space.but(generation=ledger.state.space.generation + 1), target=None)

    def _note_head(self) -> None:
        """SQLite drops a damaged log without a word. This number lets the next load notice."""
        try:
            if self._head_file is None:
                self._head_file = os.open(self.folder.head, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o644)
            os.pwrite(self._head_file, b"%020d" % self.ledger.head * 2, 0)
        except OSError:
            self.env.count("head_note_failed")

    def _stamp_ledger(self) -> tuple[Stamp, Stamp]:
        return stamp(self.folder.ledger), stamp(self.folder.wal)

    def ledger_disturbed(self) -> bool:
        return self.broken or self._stamp_ledger() != self._ledger_stamps

    def carry(self, ids: Collection[str] | None) -> tuple[list[Entry], list[str]]:
        """From RAM: the entries of `ids` (of all, for None), and the unsaved ids that were deleted."""
        wanted = self.index.slots_by_id() if ids is None else ids
        entries = [entry for key in wanted if (entry := self.index.find(key, with_vector=True))]
        return entries, [key for key in self.unsaved if self.index.slot(key) is None]

    def close(self) -> None:
        with self._files_lock:
            self._closed = True
        try:
            if self._folder_lock:
                self._clean_up_files()
        finally:
            self.ledger.db.close()
            if self._head_file is not None:
                os.close(self._head_file)
            if self._folder_lock:
                self._folder_lock.release()

    def _clean_up_files(self) -> None:
        folder, (ledger, wal), ours = self.folder, self._stamp_ledger(), self._ledger_stamps
        if (ledger, wal) == ours:
            folder.head.unlink(missing_ok=True)
            return
        if ledger and ours[0] and ledger[0] == ours[0][0]:
            # Closing folds our log into the file, unless that has become another file.
            aside = folder.home / "ledger.detached"
            shutil.copyfile(folder.ledger, aside)
            aside.replace(folder.ledger)
        if wal == ours[1]:
            folder.wal.unlink(missing_ok=True)  # It belongs to a ledger that is no longer there.
        if (stamp(folder.path) or (0,))[0] == self.directory:
            folder.head.unlink(missing_ok=True)
            folder.shm.unlink(missing_ok=True)
