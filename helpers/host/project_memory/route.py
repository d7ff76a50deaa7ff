"""What the `project_memory` route can do. docs/project-memory.md lists the requests and answers."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from ...core.outcomes import PlainError
from ...hindsight.arguments import Arguments
from ...hindsight.local.supervisor import Supervisor
from ...hindsight.project.memory import ProjectMemory
from ...hindsight.project.migration import Progress
from ...hindsight.project.migration_job import MigrationJob
from ...hindsight.project.status import status
from ...store import unloaded
from ..hindsight import HindsightArea
from ..scopes import Scopes
from ..stores import StoresArea, places

LOCAL_ACTIONS = ("local_install", "local_start", "local_stop", "local_status", "local_logs")
ACTIONS = ("status", "migrate", "migrate_cancel", *LOCAL_ACTIONS)
MIGRATE_FIELDS = {"action", "store", "project", "profile", "bank", "dry_run", "knowledge"}


@dataclass(frozen=True)
class Actions:
    scopes: Scopes
    hindsight: HindsightArea
    stores: StoresArea
    memory: ProjectMemory
    migration: MigrationJob
    supervisor: Supervisor

    async def answer(self, body: object) -> dict[str, Any]:
        if not isinstance(body, dict):
            raise PlainError('send a JSON object, such as {"action": "status"}')
        if not self.scopes.running:
            raise PlainError("Memory Hardening is switched off")
        arguments = Arguments(body)
        action = arguments.text("action", choices=ACTIONS)
        if action in LOCAL_ACTIONS:
            return await self.supervisor.act(
                action.removeprefix("local_"), arguments.get("lines", 100, 1, 1000)
            )
        if action == "migrate_cancel":
            self.migration.cancel()
            return {"message": "The migration is cancelled. Running it again goes on where it stopped."}
        store = arguments.get("store", "default")
        own = store.removeprefix("projects/") if store.startswith("projects/") else ""
        workspace = self.hindsight.requested_workspace(arguments, own)
        if action == "status":
            return await self.memory.run(lambda projects: status(projects, workspace))
        if unknown := sorted(body.keys() - MIGRATE_FIELDS):  # A misspelt `dry_run` must not start a real run.
            raise PlainError(f"migrate has no field {unknown[0]!r:.60}")
        if store not in (stores := await self.memory.threads.run("project memory", "", places.listing)):
            raise PlainError(f"there is no store {store!r:.100}")
        progress = Progress(arguments.get("bank", ""), arguments.get("dry_run", False))
        records = partial(unloaded.read, self.stores.stores.get(store, stores[store]))
        self.migration.start(store, records, workspace, progress, knowledge=arguments.get("knowledge", False))
        return {"message": f"{'Counting' if progress.dry_run else 'Copying'} the memories of {store}."}
