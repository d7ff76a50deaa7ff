"""`migrate`: copy a store into a Hindsight bank."""

import sys
from dataclasses import asdict

import click

from ..hindsight.project import standalone
from ..hindsight.project.migration import Progress
from .command import DRY_RUN, STORE, Result, command, memories
from .installation import Installation, project_of
from .opening import reading


@command("migrate")
@STORE
@click.option("--bank", default="", help="[the bank that the store's chats use]")
@click.option("--project", help="Whose settings and bank to use. [the store's own project]")
@click.option("--profile", default="agent0", help="The agent profile whose settings to use. [agent0]")
@click.option("--knowledge", is_flag=True, help="Copy imported knowledge files too.")
@DRY_RUN
def migrate(
    installation: Installation,
    name: str,
    bank: str,
    project: str | None,
    profile: str,
    knowledge: bool,
    dry_run: bool,
) -> Result:
    """Copy a store's memories to Hindsight. The store stays as it is, and a second run resumes."""
    folder = installation.store(name)
    project = project_of(folder) if project is None else project
    if project and project not in installation.projects():
        raise click.UsageError(f"{installation.root} has no project named {project!r:.100}.")
    workspace = installation.workspace(project, profile)
    standalone.require_usable(workspace, bank)
    with reading(installation, folder) as opened:
        records = opened.store.all().values()
    options = {"dry_run": dry_run, "knowledge": knowledge}
    done = standalone.migrate(
        records, workspace, installation.data_dir, bank=bank, on_progress=_show, **options
    )
    copied = f"would copy {memories(done.remaining)}" if dry_run else f"copied {memories(done.copied)}"
    lines = [f"'{folder.name}' to bank {done.bank}: {copied}, {done.already:,} there already."]
    if done.skipped:
        lines.append(f"Left out, as empty or imported knowledge (see --knowledge): {done.skipped:,}.")
    if done.failed:
        lines.append(f"Failed, and tried again by the next run: {memories(done.failed)}.")
        lines += [f"    {key}  {reason}" for key, reason in done.failures.items()]
    return opened.result(lines, asdict(done), ok=not done.failed)


def _show(progress: Progress) -> None:
    if sys.stderr.isatty():
        click.echo(f"{progress.total - progress.remaining:,} of {progress.total:,}\r", err=True, nl=False)
