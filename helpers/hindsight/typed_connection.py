"""The connection test for settings that are typed and not yet saved."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..core.outcomes import PlainError
from ..core.refusals import refusals
from ..core.settings import MASK, resolve
from .actions import act
from .arguments import Arguments
from .backend import Hindsight
from .project.shared_banks import with_shared_bank
from .workspace import BankChoice, Workspace, local_port

WITHHELD = "The saved key was not sent, because this address is not the saved one."


async def try_typed(backend: Hindsight, saved: Workspace, given: Mapping[str, object]) -> dict[str, Any]:
    """A saved key goes only to the server that it is saved for, unless the request says `send_saved_key`."""
    arguments = Arguments(given)
    workspace = _with_values(saved, arguments.get("settings", {}, kind=dict[str, Any]))
    key = arguments.get("api_key", "")
    is_stray = bool(workspace.server.key) and workspace.server != saved.server
    withheld = is_stray and not key and not arguments.get("send_saved_key", False)
    if key or withheld:
        workspace = _with_values(workspace, {"hindsight_api_key": key})
        workspace = replace(workspace, secrets={}, key_variable="", local_key=None)
    try:
        answer = await act(backend, with_shared_bank(workspace), "test", {})
    except PlainError as error:
        if not withheld:
            raise
        return {"ok": False, "error": f"{error} {WITHHELD}", "key_withheld": True}
    return (
        answer | {"message": f"{answer['message']} {WITHHELD}", "key_withheld": True} if withheld else answer
    )


def _with_values(workspace: Workspace, values: Mapping[str, Any]) -> Workspace:
    typed = {key: value for key, value in values.items() if key.startswith("hindsight_") and value != MASK}
    if refused := refusals(typed):
        raise PlainError(" ".join(f"{key}: {why}" for key, why in refused.items()))
    settings = resolve(vars(workspace.settings) | typed)[0]
    port = local_port(settings) if "hindsight_local_enabled" in typed else workspace.local_port
    local_key = workspace.local_key if port else None
    return replace(workspace, settings=settings, choice=BankChoice(), local_port=port, local_key=local_key)
