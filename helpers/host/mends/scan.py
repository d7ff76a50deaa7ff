"""What the `secret_scan` route can do. docs/patches.md lists the requests and answers."""

from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ...core.outcomes import PlainError
from ...core.text import head_and_tail
from ...store import secret_scan
from ...store.store import Store
from .secrets import secrets_of

if TYPE_CHECKING:
    from ...app.plugin import Plugin

SHOWN = 200


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")
    action: Literal["scan", "clean"]
    store: str | None = None
    ids: list[str] | None = None


async def answer(plugin: "Plugin", body: object) -> dict[str, Any]:
    try:
        request = _Request.model_validate(body)
    except ValidationError:
        return {"ok": False, "error": 'Send {"action": "scan" or "clean"}, and "store" to pick one store.'}

    def run() -> dict[str, Any]:
        if not plugin.stores.serving:
            raise PlainError("The scan reads the ledger. Switch on the plugin and ledger_enabled.")
        stores = plugin.stores.stores.on_disk()
        if request.store is not None and request.store not in stores:
            raise PlainError(f"There is no memory store named {request.store!r:.100}. `stats` lists them.")
        return {name: _run(request, store) for name, store in stores.items() if request.store in (None, name)}

    try:
        return {"ok": True, "stores": await plugin.runtime.bulkhead.run("secret scan", "", run)}
    except PlainError as error:
        return {"ok": False, "error": str(error)}


def _run(request: _Request, store: Store) -> dict[str, Any]:
    try:
        secrets = secrets_of(store.name)
        findings, copies = (
            secret_scan.clean(store, secrets, request.ids)
            if request.action == "clean"
            else (secret_scan.scan(store, secrets), [])
        )
    except PlainError as error:
        return {"error": str(error)}
    found = [
        {
            "id": each.masked.id,
            "live": each.live,
            "secrets": each.secrets,
            "text": head_and_tail(each.masked.text, 300),
        }
        for each in findings[:SHOWN]
    ]
    return {"count": len(findings), "found": found, "copies": [*map(str, copies)]}
