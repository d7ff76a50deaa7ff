"""`export` and `import`."""

import json
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ..store.errors import InvalidMemory
from ..store.folder import write_synced
from ..store.records import MAX_METADATA_CHARS, Record, checked
from ..store.transfer import export_lines, import_file
from ..store.transfer.reader import FORMATS
from ..store.transfer.source import DATE_ORDERS, Reading
from .command import DRY_RUN, STORE, Result, command, memories, preview, typed_path
from .installation import Installation, project_of
from .opening import changing, reading


@command("export")
@click.argument("file")
@STORE
@click.option("--force", is_flag=True, help="Overwrite FILE.")
def export(installation: Installation, file: str, name: str, force: bool) -> Result:
    """Write a store's memories to FILE as JSON Lines. FILE may be - for standard output."""
    folder, target = installation.store(name), None if file == "-" else typed_path(file)
    if target:
        _check_target(installation, target, force)
    with reading(installation, folder) as opened:
        oversized: list[str] = []
        count, lines = len(opened.store), _noting_oversized(export_lines(opened.store), oversized)
        losses = [problem.message for problem in opened.found if problem.severity == "error"]
        if losses and target and target.exists():
            raise click.ClickException(
                f"{losses[0]} {target} may hold more, so it was kept. Name a new file."
            )
        if target:
            _write_whole(target, lines)
        else:
            sys.stdout.buffer.writelines(lines)
            sys.stdout.buffer.flush()
    said = [f"Exported {memories(count)} from '{folder.name}'.", *oversized]
    if others := [other.name for other in installation.used_stores() if other.name != folder.name]:
        said.append(f"Not in this file: {', '.join(others)}. `backup` saves every store, with its history.")
    data = {"exported": count, "oversized": oversized, "other_stores": others}
    return opened.result(said, data, ok=not (losses or oversized), to_stderr=not target)


def _noting_oversized(lines: Iterable[bytes], notes: list[str]) -> Iterator[bytes]:
    """Stock stores what our limits refuse, and the day that a backup is needed is too late to learn it."""
    for number, line in enumerate(lines, 1):
        try:
            # As stored, with everything but ASCII escaped, metadata takes up to three times the room.
            if len(line) > MAX_METADATA_CHARS // 3:
                checked(Record(**json.loads(line)))
        except InvalidMemory as error:
            notes.append(f"`import` will refuse line {number} until it is shortened. {error}")
        yield line


def _check_target(installation: Installation, target: Path, force: bool) -> None:
    if any(target.is_relative_to(store.path.resolve()) for store in installation.stores().values()):
        raise click.UsageError(f"{target} is inside a memory store. Export to another folder.")
    if not target.parent.is_dir():
        raise click.UsageError(f"There is no folder {target.parent}.")
    if target.exists() and not (force and target.is_file()):
        raise click.UsageError(f"{target} exists. Name a new file, or overwrite a file with --force.")


def _write_whole(target: Path, lines: Iterable[bytes]) -> None:
    """Half an export would pass for a whole one."""
    with TemporaryDirectory(dir=target.parent, prefix=".export-") as scratch:
        aside = Path(scratch, target.name)
        aside.touch(0o600)
        write_synced(aside, lines)
        aside.replace(target)


@command("import")
@click.argument("file")
@STORE
@click.option("--replace", is_flag=True, help="Let the file win over a memory with the same id.")
@click.option("--format", "kind", type=click.Choice([*FORMATS]), help="If FILE's name does not say.")
@click.option("--encoding", default="UTF-8", help="Such as cp1252 or utf-16. [UTF-8]")
@click.option("--dates", type=click.Choice([*DATE_ORDERS]), help="How to read 03/04/2026.")
@DRY_RUN
def import_(
    installation: Installation,
    file: str,
    name: str,
    replace: bool,
    dry_run: bool,
    *,
    kind: str | None,
    encoding: str,
    dates: str | None,
) -> Result:
    """Add the memories in FILE, all or none: MEMORY.md, CSV, or our export, Agent Zero's or mem0's."""
    try:
        "text".encode(encoding)
    except (LookupError, ValueError):
        raise click.UsageError(f"There is no encoding {encoding}. Try cp1252 or utf-16.") from None
    how = Reading(Path(file).name, kind, encoding, DATE_ORDERS.get(dates or ""))
    folder = installation.store(name, may_be_new=True)
    project = project_of(folder)
    secrets = installation.secrets(project) if installation.settings(project).secret_masking_enabled else None
    try:
        source = click.open_file(os.path.expanduser(file), "rb")  # noqa: PTH111 (a Path would turn ./- into -)
    except OSError as error:
        raise click.UsageError(f"{file} cannot be read: {error.strerror}.") from None
    with source, (reading if dry_run else changing)(installation, folder) as opened:
        done = import_file(
            opened.store, source, secrets=secrets, reading=how, replace=replace, preview=dry_run
        )
    counts = f"{done.added:,} added, {done.replaced:,} replaced, {done.unchanged:,} there already"
    lines = [f"Import into '{folder.name}': {counts}."]
    if dry_run:
        lines += _listed("+", done.texts["added"], done.added)
        lines += _listed("~", done.texts["differing"], done.replaced + len(done.kept))
    if done.merged:
        lines.append(f"Repeats in the file, merged: {done.merged:,}.")
    if done.undated:
        lines.append(f"Without a date in the file: {memories(done.undated)}.")
    if done.kept:
        lines.append(
            f"Kept as the store has them, although the file differs: {memories(len(done.kept))}, "
            f"such as {done.kept[0]}. --replace takes the file's."
        )
    if done.redacted:
        lines.append(f"Secrets are masked in {memories(done.redacted)}.")
    if done.pinned:
        lines.append(f"Pinned, and so in every prompt of this store: {memories(done.pinned)}.")
    undo = f"This is change {done.change}. New texts get their vectors when Agent Zero next loads the store."
    lines.append(undo if done.change else "Nothing was changed.")
    lines += [done.warning] if done.warning else []
    return opened.result(lines, {"dry_run": dry_run, **asdict(done)}, ok=not done.warning)


def _listed(mark: str, texts: list[str], count: int) -> list[str]:
    more = [f"  and {count - len(texts):,} more"] if count > len(texts) else []
    return [*(f"  {mark} {preview(text)}" for text in texts), *more]
