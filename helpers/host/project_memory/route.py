"""What the `project_memory` route can do. docs/project-memory.md lists the requests and answers."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...core.outcomes import PlainError
from ...hindsight.arguments import Arguments
from ...hindsight.project.migration import Progress
from ...hindsight.project.standalone import read_store
from ...hindsight.project.status import status
from ...store.records import Record
from ..hindsight import check_scope, host_setting
from ..stores import StoresArea, places

if TYPE_CHECKING:
    from . import ProjectMemoryArea

LOCAL_ACTIONS = ("local_install", "local_start", "local_stop", "local_status", "local_logs")
ACTIONS = ("status", "migrate", "migrate_cancel", *LOCAL_ACTIONS)
MIGRATE_FIELDS = {"action", "store", "project", "profile", "bank", "dry_run", "knowledge"}


async def answer(area: "ProjectMemoryArea", body: object) -> dict[str, Any]:
    if not isinstance(body, dict):
        raise PlainError('send a JSON object, such as {"action": "status"}')
    if not area.plugin.running:
        raise PlainError("Memory Hardening is switched off")
    arguments = Arguments(body)
    action = arguments.get("action", "", choices=ACTIONS) or arguments.text("action")
    if action in LOCAL_ACTIONS:
        return await area.keeper.act(action.removeprefix("local_"), arguments.get("lines", 100, 1, 1000))
    if action == "migrate_cancel":
        area.migration.cancel()
        return {"message": "The migration is cancelled. Running it again goes on where it stopped."}
    store = arguments.get("store", "default")
    own = store.removeprefix("projects/") if store.startswith("projects/") else ""
    project, profile = (
        arguments.get("project", own),
        arguments.get("profile", "") or host_setting("agent_profile"),
    )
    check_scope(project, profile)
    workspace = area.memory.backend.workspace_of(project, profile)
    if action == "status":
        return await area.memory.run(lambda office: status(office, workspace))
    if unknown := sorted(body.keys() - MIGRATE_FIELDS):  # A misspelt `dry_run` must not start a real run.
        raise PlainError(f"migrate has no field {unknown[0]!r:.60}")
    if store not in (stores := await area.runtime.bulkhead.run("project memory", "", places.listing)):
        raise PlainError(f"there is no store {store!r:.100}")
    progress = Progress(arguments.get("bank", ""), arguments.get("dry_run", False))
    records = partial(_records, area.plugin.stores, store, stores[store])
    area.migration.start(store, records, workspace, progress, knowledge=arguments.get("knowledge", False))
    return {"message": f"{'Counting' if progress.dry_run else 'Copying'} the memories of {store}."}


def _records(area: StoresArea, name: str, path: Path) -> list[Record]:
    """A store that is not loaded is only looked at: loading it could adopt or repair it."""
    store = area.stores.get(name, path)
    with store.residence.writing:
        if not store.residence.session:
            return read_store(name, path, area.stores.env)
        held = store.all()
    return list(held.values())
