"""`history`, `restore` and `purge`."""

import re
import sys
import time
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click
from click.core import ParameterSource

from ..core.traces import Traces
from ..purge import places, run
from ..purge.data import Holder, Purge, Site
from ..store.environment import Environment
from ..store.folder import Folder
from ..store.ledger.history import HistoryEntry
from ..store.store import Store
from ..write import forgotten, retry_queue
from .backup import restore_from
from .command import DRY_RUN, STORE, Result, command, memories, preview, printable, sample, typed_path
from .installation import Installation
from .opening import changing, reading

CHANGE = click.IntRange(1, 2**63 - 1)
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}


@command("history")
@STORE
@click.option("--limit", type=click.IntRange(1, 10_000), default=20, help="How many changes. [20]")
@click.option("--before", type=CHANGE, metavar="CHANGE", help="Only changes older than this one.")
@click.option("--chat", metavar="ID", help="Only what this chat did.")
def history(
    installation: Installation, name: str, limit: int, before: int | None, chat: str | None
) -> Result:
    """List a store's changes, newest first."""
    folder = installation.store(name)
    with reading(installation, folder) as opened:
        changes = opened.store.history(limit, before=before, chat=chat) if folder.ledger.exists() else []
        lines = [line for change in changes for line in _described(change)]
        none = "No change fits." if folder.ledger.exists() else "Its history starts when the plugin loads it."
        lines = lines or [f"Store '{folder.name}' holds {memories(len(opened.store))}. {none}"]
    return opened.result(lines, {"changes": [*map(asdict, changes)]})


def _described(change: HistoryEntry) -> list[str]:
    why = ", ".join(filter(None, (change.cause, change.note, change.chat and f"chat {change.chat}")))
    return [
        f"{change.id}  {_spelled(change.at)}  +{change.added_count:,} -{change.removed_count:,}  {why}",
        *sample("+", change.added, change.added_count),
        *sample("-", change.removed, change.removed_count),
    ]


def _spelled(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().isoformat(timespec="seconds")


def _moment(typed: str) -> float:
    if ago := re.fullmatch(r"([0-9]{1,4}) ?([smhd])(?: ago)?", typed.strip()):
        return time.time() - int(ago[1]) * _UNITS[ago[2]]
    try:
        moment = datetime.fromisoformat(typed.strip()).astimezone()
    except (OverflowError, ValueError):
        raise click.UsageError(
            f"--to {typed!r:.60} is not a time. Write 2026-03-01T14:30+01:00, 2026-03-01, or 30m, 2h or 3d."
        ) from None
    # `history` shows whole seconds, and a time taken from it must include its change.
    return moment.timestamp() + (1e-6 if moment.microsecond else 1 - 1e-6)


@command("restore")
@STORE
@click.option("--to", metavar="TIME", help="Back to the state at an ISO 8601 time, or 30m, 2h or 3d ago.")
@click.option("--undo", type=CHANGE, metavar="CHANGE", help="Undo one change, and keep the later ones.")
@click.option("--undo-chat", metavar="ID", help="Undo what one chat added.")
@click.option("--from", "source", metavar="DIR", help="From a snapshot: every store, or only --store.")
@DRY_RUN
def restore(
    installation: Installation,
    name: str,
    to: str | None,
    undo: int | None,
    undo_chat: str | None,
    source: str | None,
    dry_run: bool,
) -> Result:
    """Go back to a time or a snapshot, or undo a change. A restore can itself be undone."""
    if sum(map(bool, (to, undo, undo_chat, source))) != 1:
        raise click.UsageError("Give one of --to, --undo, --undo-chat and --from. `history` lists changes.")
    if source:
        every = click.get_current_context().get_parameter_source("name") is ParameterSource.DEFAULT
        path, store = typed_path(source), None if every else name.rstrip("/")
        return restore_from(installation, path, store, dry_run=dry_run)
    folder, moment = installation.store(name), _moment(to) if to else None
    if not (folder.ledger.exists() or folder.archived.exists()):
        raise click.ClickException(f"Store '{folder.name}' has no history: the plugin has never loaded it.")
    with (reading if dry_run else changing)(installation, folder) as opened:
        if moment is not None:
            done, what = opened.store.restore(moment, preview=dry_run), f"Restore to {_spelled(moment)}"
        elif undo:
            done, what = opened.store.undo(undo, preview=dry_run), f"Undo of change {undo}"
        else:
            done, what = opened.store.undo_chat(str(undo_chat), preview=dry_run), f"Undo of chat {undo_chat}"
    lines = [
        f"{what}: {len(done.restored):,} back, {len(done.removed):,} removed.",
        *sample("+", done.restored, len(done.restored)),
        *sample("-", done.removed, len(done.removed)),
    ]
    if done.skipped:
        lines.append(f"Left alone, because of a later change: {memories(len(done.skipped))}.")
    lines.append(f"`restore --undo {done.change}` takes it back." if done.change else "Nothing was changed.")
    return opened.result(lines, {"dry_run": dry_run, **asdict(done)})


@command("purge")
@click.argument("ids", nargs=-1)
@STORE
@click.option("--containing", metavar="TEXT", help="Memories and earlier versions with this exact text.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@DRY_RUN
def purge(
    installation: Installation,
    ids: tuple[str, ...],
    name: str,
    containing: str | None,
    yes: bool,
    dry_run: bool,
) -> Result:
    """Erase memories and their history for good."""
    if not (ids or (containing and containing.strip())):
        raise click.UsageError("Name the memories by their ids, or with --containing TEXT.")
    if not (yes or dry_run or sys.stdin.isatty()):
        raise click.UsageError("A purge cannot be undone. Look with --dry-run, then confirm with --yes.")
    folder = installation.store(name)
    with (reading if dry_run else changing)(installation, folder) as opened:
        doomed = opened.store.to_purge(ids, containing or "")
        erased = {version.id for version in doomed if version.live}
        spared = {live.id for live in opened.store.get({version.id for version in doomed} - erased)}
        texts = {version.id: version.text for version in doomed}
        whole, outdated = [key for key in texts if key not in spared], [key for key in texts if key in spared]
        listed = [f"    - {key}  {preview(texts[key])}" for key in whole]
        listed += [f"    - {key}  (earlier versions only) {preview(texts[key])}" for key in outdated]
        if listed and not (yes or dry_run):
            for line in listed:
                click.echo(printable(line), err=True)
            click.confirm("Erase these for good?", abort=True, err=True)
        unknown = sorted(set(ids) - set(whole))
        site = _site(installation, opened.store)
        if dry_run:
            traces = Traces([*(one.text for one in doomed if not one.for_metadata), containing or ""])
            holders = _elsewhere(installation, folder, site, traces, {one.chat for one in doomed})
        else:
            _, holders = run.purge(opened.store, site, ids, containing or "")
    also = f", and earlier versions of {len(outdated):,}" if outdated else ""
    lines = [f"{'Would erase' if dry_run else 'Erased'} {memories(len(whole))}{also}.", *listed * dry_run]
    lines += [f"The store and its history hold no memory with the id {key}." for key in unknown]
    lines += [holder.advice for holder in holders]
    data = {"purged": whole, "history_only": outdated, "unknown": unknown, **places.described(holders)}
    return opened.result(lines, {"dry_run": dry_run, **data}, ok=bool(listed) and not unknown)


def _site(installation: Installation, store: Store) -> Site:
    folder, events = installation.data_dir, store.env.events
    queue = retry_queue.RetryQueue(folder / retry_queue.FOLDER, time.monotonic, events)
    listed = forgotten.Forgotten(folder / forgotten.FILE_NAME, events)
    return Site(installation.root, queue, listed, installation.workspace)


def _elsewhere(
    installation: Installation, folder: Folder, site: Site, traces: Traces, chats: set[str]
) -> list[Holder]:
    """What a purge would leave. A dry run may have opened a copy, so this takes the real store, unloaded."""
    store = Store(folder.name, folder.path, Environment(lambda: installation.policy))
    found = places.sweep(Purge(traces, store, site, chats=chats), places.ELSEWHERE)
    kept = (installation.policy.quarantine_dir, installation.policy.archive_dir)

    def is_reached(holder: Holder) -> bool:
        path = Path(holder.name)
        ours = path.is_relative_to(site.data_dir) and not any(map(path.is_relative_to, kept))
        return (holder.kind, holder.name) == ("store", folder.name) or (holder.kind == "file" and ours)

    return [holder for holder in found if not is_reached(holder)]
