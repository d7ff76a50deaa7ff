"""`repair`: what the plugin does when it loads a store, without starting Agent Zero."""

from typing import Any

import click

from ..store.errors import StoreError
from ..store.folder import Folder
from .command import DRY_RUN, Result, command, memories
from .installation import Installation
from .opening import changing, refuse_if_running, rehearsing


@command("repair")
@click.option("--store", "name", help="Only this store.")
@click.option(
    "--vanished",
    type=click.Choice(["restore", "dismiss"]),
    help="What to do about memories that were wiped from outside the plugin.",
)
@DRY_RUN
def repair(installation: Installation, name: str | None, vanished: str | None, dry_run: bool) -> Result:
    """Rebuild damaged stores, and bring archived ones back. Damaged files are kept in quarantine."""
    folders = installation.used_stores() if name is None else [installation.store(name)]
    reports = []
    for folder in folders:
        try:
            report = _repair(installation, folder, vanished, dry_run)
        except StoreError as error:
            report = {"ok": False, "memories": None, "messages": [str(error)]}
        reports.append({"store": folder.name, **report})
    lines = [f"{report['store']}: {message}" for report in reports for message in report["messages"]]
    lines = lines or [f"{installation.root} has no memory store to repair."]
    lines += ["Dry run: nothing was changed."] * dry_run
    return Result(lines, {"dry_run": dry_run, "stores": reports}, ok=all(report["ok"] for report in reports))


def _repair(
    installation: Installation, folder: Folder, vanished: str | None, dry_run: bool
) -> dict[str, Any]:
    refuse_if_running(installation, folder)
    archived = folder.archived.exists()
    if dry_run and archived:
        return {"ok": True, "memories": None, "messages": ["It would be brought back from the archive."]}
    with (
        rehearsing(installation, folder) if dry_run else changing(installation, folder, repair=True) as opened
    ):
        store, found, closing = opened.store, opened.found, []
        store.load()
        if store.status.mass_loss:
            if vanished:
                restored = store.answer_mass_loss(restore=vanished == "restore").restored
                found = [problem for problem in found if problem.kind != "store_mass_loss"]
                closing = [f"Brought back: {memories(len(restored))}."]
            else:
                closing = ["Run this again with --vanished restore or --vanished dismiss."]
        messages = [problem.message for problem in found] + closing
        state = "Back from the archive" if archived else "Sound"
        return {
            "ok": all(problem.severity != "error" for problem in found),
            "memories": len(store),
            "messages": messages or [f"{state}, with {memories(len(store))}."],
        }
