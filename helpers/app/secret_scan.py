"""What the `secret_scan` route can do. docs/forgetting.md lists the requests and answers."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from ..core.outcomes import PlainError
from ..core.text import head_and_tail
from ..guards.bulkhead import Bulkhead
from ..host.answers import answering
from ..host.secrets import reread_secrets, secrets_of
from ..host.stores import StoresArea
from ..purge import places
from ..purge.data import Site
from ..purge.run import mask
from ..store import secret_scan
from ..store.store import Store

SHOWN = 200


class _Request(BaseModel):
    model_config = ConfigDict(extra="forbid")
    action: Literal["scan", "clean"]
    store: str | None = None
    ids: list[str] | None = None
    leave_out: list[str] = []


@answering
async def answer(area: StoresArea, bulkhead: Bulkhead, body: object) -> dict[str, Any]:
    try:
        request = _Request.model_validate(body)
    except ValidationError:
        raise PlainError('Send {"action": "scan" or "clean"}, and "store" to pick one store.') from None

    def run() -> dict[str, Any]:
        if not area.handover.follow_settings():
            raise PlainError("The scan reads the ledger. Switch on the plugin and ledger_enabled.")
        reread_secrets()
        stores = area.stores.on_disk() if request.store is None else {request.store: area.find(request.store)}
        return {name: _run(request, store, area.site()) for name, store in stores.items()}

    return {"stores": await bulkhead.run("secret scan", "", run)}


def _run(request: _Request, store: Store, site: Site) -> dict[str, Any]:
    try:
        secrets = secrets_of(store.name)
        findings, holders = (
            mask(store, site, secrets, request.ids, request.leave_out)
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
    return {"count": len(findings), "found": found, **places.described(holders)}
