"""How a project's memory is doing."""

from typing import Any

from ..api.faults import HindsightError, explain
from ..banks import named_target
from ..workspace import Workspace
from .history import wants_history
from .memory import Projects
from .shared_banks import rule_of


async def status(projects: Projects, workspace: Workspace) -> dict[str, Any]:
    parts, server, settings = projects.services.parts, workspace.server, workspace.settings
    healthy, health = False, "Hindsight is off here, so the server was not asked."
    if workspace.is_on:
        limit = settings.hindsight_bank_config_timeout_seconds
        try:
            version = await parts.client.checked_version(server, limit)
            healthy, health = True, f"Hindsight {version[:20]} answers."
        except HindsightError as error:
            health = explain(error.fault)
    target, named = parts.banks.target(workspace), named_target(workspace).bank
    if refusal := projects.services.backend.guards.refusal(target, settings):
        health += f" Recall is paused: {refusal}."
    outbox = parts.outbox.count(target)
    complete, message = await _ingestion(projects, workspace, outbox)
    return {
        "server": server.url,
        "healthy": healthy,
        "health": health,
        "bank": target.bank,
        "rule": rule_of(workspace) + ("" if named == target.bank else f", in place of {named}"),
        "mode": workspace.mode if settings.hindsight_enabled else "off",
        "outbox": outbox,
        "ingestion": {"complete": complete, "message": message},
    }


async def _ingestion(projects: Projects, workspace: Workspace, outbox: dict[str, int]) -> tuple[bool, str]:
    state = projects.ingestion(workspace)
    repository = await projects.services.repository(workspace) if wants_history(workspace) else None
    if repository and not await projects.has_history(workspace, repository):
        begun = state.total and not state.complete
        progress = (
            f"{state.stored} of {state.total} items are stored" if begun else "the next message checks it"
        )
        return False, f"Git history: {progress}."
    if waiting := sum(count for name, count in outbox.items() if name != "draft"):
        return False, f"Items in the outbox that are not stored yet: {waiting}."
    return True, "Everything that was sent is stored."
