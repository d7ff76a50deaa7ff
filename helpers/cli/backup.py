"""`backup`, and `restore --from`."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict
from pathlib import Path

import click

from ..core.events import EventStream
from ..hindsight.database import FILE_NAME, open_database
from ..hindsight.outbox.restore import take_in
from ..store.backup import outbox, restore
from ..store.backup.copying import require_ours
from ..store.backup.take import plain_errors, take
from ..store.environment import Environment
from ..store.errors import StoreError
from ..store.folder import HOSTS_DATABASE, Folder
from ..store.snapshots import places
from ..store.snapshots.checks import Verifier
from ..store.snapshots.destination import Destination, name_of, size_of
from ..store.snapshots.manifest import BEHAVIOUR
from ..store.store import Store
from .command import DRY_RUN, Result, command, memories, sample, typed_path
from .installation import Installation, is_used
from .opening import changing, reading, refuse_if_running

SAME_DISK = "This folder is on the same disk as the stores. One on another disk is safer."


@command("backup")
@click.option("--to", metavar="DIR", help="The folder of snapshots. [the setting backup_dir]")
@click.option("--verify", is_flag=True, help="Take none, and check those that are there to the last memory.")
@DRY_RUN
def backup(installation: Installation, to: str | None, verify: bool, dry_run: bool) -> Result:
    """Take a checked snapshot of every store. Agent Zero may be running."""
    folder = typed_path(to) if to else installation.policy.backup_dir
    if to == "" or not folder:
        raise click.UsageError("--to needs a folder.")
    if verify:
        with plain_errors(folder):
            return _verify(Destination(folder))
    stores = {name: store.path for name, store in installation.stores().items() if _holds_anything(store)}
    if dry_run:
        places.require_usable(installation.policy, folder.resolve())
        return _forecast(folder, stores)
    env, limit = Environment(lambda: installation.policy), installation.settings().backup_max_mb << 20
    taken = take(folder, stores, installation.data_dir / FILE_NAME, env, limit)
    manifest, same_disk = taken.manifest, places.shares_disk(folder, installation.usr)
    lines = [f"Snapshot {folder / name_of(manifest)}"]
    for name, store in manifest.stores.items():
        lines.append(f"    {name}: {memories(store.memories)}{', unchanged' * (name in taken.unchanged)}")
    lines += [f"    Hindsight's outbox: {manifest.outbox.items:,} waiting"] if manifest.outbox else []
    lines += [f"Snapshots kept: {len(taken.kept)}, in {size_of(taken.kept) / 2**20:,.1f} MB."]
    lines += [*manifest.errors, *[SAME_DISK] * same_disk]
    data = {"dry_run": False, "unchanged": taken.unchanged, "same_disk": same_disk, "kept": len(taken.kept)}
    return Result(lines, Destination(folder).described(manifest) | data, ok=not manifest.errors)


def _forecast(folder: Path, stores: dict[str, Path]) -> Result:
    names, errors = [], []
    for name, path in stores.items():
        try:
            require_ours(Folder(name, path))
            names.append(name)
        except (OSError, StoreError) as error:
            errors.append(f"Store '{name}' would not be copied: {error}.")
    lines = [f"Would take a snapshot in {folder} of: {', '.join(names) or 'no store'}.", *errors]
    data = {"dry_run": True, "folder": str(folder), "stores": names, "errors": errors}
    return Result(lines, data, ok=not errors)


def _holds_anything(folder: Folder) -> bool:
    try:
        return is_used(folder) or any((folder.path / name).exists() for name in (BEHAVIOUR, HOSTS_DATABASE))
    except OSError:
        return True  # The snapshot says why it cannot be read.


def _verify(destination: Destination) -> Result:
    found, damaged = destination.read()
    if not (found or damaged):
        raise click.ClickException(f"There is no snapshot in {destination.path}.")
    verifier, lines, checked = Verifier(destination), [], []
    for manifest in found:
        faults = verifier.faults(manifest)
        if faults and manifest not in destination.snapshots():
            continue  # Rotated away meanwhile.
        total = memories(sum(store.memories for store in manifest.stores.values()))
        held = f", kept from before a loss in {', '.join(manifest.held_for)}" * bool(manifest.held_for)
        lines.append(f"{'DAMAGED' if faults else 'whole  '}  {name_of(manifest)}  {total}{held}")
        lines += [f"    {line}" for line in (*faults, *manifest.errors)]
        checked.append(destination.described(manifest) | {"faults": faults})
    lines += [f"DAMAGED  {path.name}  cannot be read" for path in damaged]
    checked += [{"snapshot": str(path), "faults": ["It cannot be read."]} for path in damaged]
    return Result(lines, {"snapshots": checked}, ok=not any(each["faults"] for each in checked))


def restore_from(installation: Installation, path: Path, store: str | None, *, dry_run: bool) -> Result:
    notices: list[str] = []

    @contextmanager
    def opening(folder: Folder) -> Iterator[Store]:
        with (
            reading(installation, folder)
            if dry_run
            else changing(installation, folder, repair=True) as opened
        ):
            yield opened.store
            notices.extend(problem.message for problem in opened.found)

    with plain_errors(path):
        source = restore.choose(path)
    for name in () if dry_run else source.names(store):
        refuse_if_running(installation, restore.place_of(name, installation.usr))
    done = restore.restore(source, store, installation.usr, opening, preview=dry_run)
    queued = (
        outbox.RestoredOutbox() if store else outbox.plan(source, done, installation.data_dir / FILE_NAME)
    )
    if queued.copy and not dry_run:
        with queued.noting_faults(), closing(open_database(installation.data_dir, EventStream())) as database:
            queued.apply(database, take_in)
    skipped = [*(why for outcome in done for why in outcome.skipped), *queued.skipped]
    advice = places.advice_after_restore(installation.policy, source.destination.path)
    notes = [*skipped, *source.notes, *queued.notes, *advice]
    lines = [*notices, f"{'Would restore' if dry_run else 'Restored'} from {source.path}"]
    lines += [line for outcome in done for line in _described(outcome)]
    lines += [f"Hindsight's outbox: {queued.items:,} back."] * bool(queued.items) + notes
    data = {"snapshot": str(source.path), "stores": [*map(asdict, done)], "outbox_items": queued.items}
    data |= {"dry_run": dry_run, "notices": [*notices, *notes], "skipped": skipped}
    return Result(lines, data, ok=not (skipped or any(outcome.error for outcome in done)))


def _described(outcome: restore.Restored) -> list[str]:
    if outcome.error:
        return [f"Store '{outcome.store}' was not restored: {outcome.error}"]
    parts = [f"{memories(outcome.restored_count)} back", *["with history"] * outcome.history, *outcome.files]
    parts += [f"{outcome.reverted_count:,} as before a later edit"] * bool(outcome.reverted_count)
    lines = [f"Store '{outcome.store}': {', '.join(parts)}."]
    lines += sample("+", outcome.restored, outcome.restored_count)
    lines += sample("~", outcome.reverted, outcome.reverted_count)
    if outcome.change:
        lines.append(f"    `restore --store {outcome.store} --undo {outcome.change}` takes it back.")
    return lines
