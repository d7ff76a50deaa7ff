"""Restoring a snapshot, into a live store or an empty Agent Zero."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

from ..environment import StorePolicy
from ..errors import Damaged, StoreError, plain_errors
from ..faiss_files import knowledge
from ..folder import HOSTS_DATABASE, Folder, stamp, sync, write_synced
from ..listing import PROJECT_PREFIX
from ..records import Entry, Record
from ..snapshots import checks, merge, places
from ..snapshots.destination import Destination, name_of
from ..snapshots.manifest import BEHAVIOUR, PROJECT_HEADER, File, Manifest, StoreCopy
from ..store import Store

SHOWN = 20


@dataclass
class Restored:
    """What a restore did to one store, or in a preview would do. The lists are samples."""

    store: str
    memories: int
    restored_count: int = 0
    reverted_count: int = 0
    restored: list[Record] = field(default_factory=list)
    reverted: list[Record] = field(default_factory=list)
    """Edited since the snapshot, and now as they were then."""
    history: bool = False
    """The store had lost its history, and gets the snapshot's."""
    files: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """For each small file that could not be restored, why."""
    change: int | None = None
    error: str | None = None

    def note(self, missing: Sequence[Entry], edited: Sequence[Entry], *, history: bool) -> None:
        self.restored_count, self.reverted_count, self.history = len(missing), len(edited), history
        self.restored, self.reverted = ([*map(Entry.record, some[:SHOWN])] for some in (missing, edited))


@dataclass(frozen=True)
class Source:
    destination: Destination
    manifest: Manifest
    notes: list[str]
    """What the user should know about this choice."""

    @property
    def path(self) -> Path:
        return self.destination.path / name_of(self.manifest)

    def names(self, store: str | None) -> list[str]:
        if store is not None and store not in self.manifest.stores:
            held = ", ".join(self.manifest.stores) or "none"
            lacks = f"{self.path.name} has no store named {store!r:.100}. Its stores: {held}."
            raise StoreError(" ".join([lacks, *self.notes]))
        return list(self.manifest.stores) if store is None else [store]


def choose(path: Path) -> Source:
    """The newest snapshot in a folder, or the one that `path` names."""
    named = not path.is_dir()
    destination = Destination(path.parent if named else path)
    found, damaged = destination.read()
    if path in damaged:
        raise StoreError(f"The snapshot {path} is damaged. `backup --verify` shows which are whole.")
    chosen = next((each for each in found if not named or name_of(each) == path.name), None)
    if chosen is None:
        raise StoreError(f"There is no snapshot at {path}.")
    notes = [f"{each.name} is damaged, and was passed over." for each in damaged if not named]
    notes += [f"When it was taken: {error}" for error in chosen.errors]
    notes += [
        f"Store '{name}' had {older.memories(name):,} memories in {destination.path / name_of(older)}, "
        f"and has {chosen.memories(name):,} in this snapshot. Restore that one if the loss was not meant."
        for older in found
        for name in older.held_for
        if older.number < chosen.number and older.own_memories(name) > chosen.own_memories(name)
    ]
    return Source(destination, chosen, notes)


def place_of(name: str, usr: Path) -> Folder:
    """Where Agent Zero keeps the store of that name. A manifest's name must not lead anywhere else."""
    parts = PurePosixPath(name).parts
    in_project = name.startswith(PROJECT_PREFIX)
    if not parts or "/".join(parts) != name or {"..", "/"} & {*parts} or "\0" in name:
        raise StoreError(f"{name!r:.100} is not a store's name.")
    return Folder(name, usr / name / ".a0proj" / "memory" if in_project else usr / "memory" / name)


def restore(
    source: Source,
    store: str | None,
    usr: Path,
    opening: Callable[[Folder], AbstractContextManager[Store]],
    *,
    preview: bool,
    ledger_serves: bool = False,
) -> list[Restored]:
    """One store, or all for None. One that cannot be restored does not hold up the others.

    `ledger_serves` if the host is known to read what is restored, whatever a newer one has left behind.
    """
    outcomes, names = [], source.names(store)
    if not preview:  # A new Agent Zero does not know the folder, and a purge must reach it.
        places.remember(StorePolicy.under(usr.parent), source.destination.path.resolve())
    for name in names:
        copy = source.manifest.stores[name]
        outcomes.append(outcome := Restored(name, copy.memories))
        try:
            folder = place_of(name, usr)
            with plain_errors(name):
                if copy.ledger and not ledger_serves:
                    _refuse_newer_host(folder)
                _restore(source, copy, folder, opening, outcome, preview=preview)
        except Damaged as error:
            outcome.error = f"{str(error).rstrip('.')}. `backup --verify` shows which snapshots are whole."
        except StoreError as error:
            outcome.error = str(error)
    return outcomes


def _refuse_newer_host(folder: Folder) -> None:
    """It reads our files only while it has none of its own. A migration that failed leaves an empty one."""
    if (stamp(theirs := folder.path / HOSTS_DATABASE) or (0, 0))[1]:
        raise StoreError(
            f"Agent Zero keeps it in {theirs}, which a restore does not reach. Move {HOSTS_DATABASE}* out of "
            "that folder and restore again: Agent Zero then fills a new one from the restored store. "
            "Memories that only the moved file has do not come along."
        )


def _restore(
    source: Source,
    copy: StoreCopy,
    folder: Folder,
    opening: Callable[[Folder], AbstractContextManager[Store]],
    outcome: Restored,
    *,
    preview: bool,
) -> None:
    wanted: dict[Path, File | None] = {folder.path / BEHAVIOUR: copy.behaviour}
    if folder.name.startswith(PROJECT_PREFIX) and not stamp(header := folder.path.parent / PROJECT_HEADER):
        wanted[header] = copy.project_header
    if copy.ledger:
        with checks.opened(source.destination.checked(copy.ledger), folder.name) as ledger:
            entries = merge.entries_of(ledger)
            if preview and not (folder.contents() or stamp(folder.archived)):
                outcome.note(entries, [], history=ledger.head > 1)  # Opening the store would create it.
            else:
                with opening(folder) as store, store.in_use():
                    sessions = store._sessions
                    # A checkpoint under way would note a change's number, which the history may shift.
                    with sessions.loaded().checkpointing(), sessions.locked(to_write=not preview) as session:
                        found = merge.plan(session, ledger, entries)
                        outcome.note(found.missing, found.edited, history=found.history_lost)
                        if not preview:
                            note = f"from {source.path.name}"
                            outcome.change = merge.apply(session, ledger, found, "restore", note)
                            sessions.reindex.retarget(session)
                            knowledge.reconcile(session, after_loss=False)
    for target, file in wanted.items():
        try:
            content = source.destination.checked(file).read_bytes() if file else None
            if content is not None and not (stamp(target) and target.read_bytes() == content):
                if not preview:
                    _put(target, content)
                outcome.files.append(target.name)
        except (Damaged, OSError) as error:
            outcome.skipped.append(f"{target.name} of store '{folder.name}' was left out: {error}.")


def _put(target: Path, content: bytes) -> None:
    """A file that is there stays beside the restored one."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if stamp(target):
        kept = target.with_name(f"{target.name}.before-restore-{datetime.now(UTC):%Y%m%dT%H%M%S.%fZ}")
        shutil.copyfile(target, kept)
        sync(kept)
    write_synced(aside := target.with_name(f".{target.name}.restoring"), [content])
    aside.replace(target)
    sync(target.parent)
