"""Naming the Hindsight banks that hold a text. Their documents are read here, so the text is never sent."""

import asyncio
import time
from collections.abc import Iterator
from itertools import count

from ..core.traces import Traces
from ..hindsight.api.client import Client, Server
from ..hindsight.api.faults import HindsightError
from ..hindsight.banks import named_target
from ..hindsight.database import FILE_NAME
from ..hindsight.project.shared_banks import with_shared_bank
from ..hindsight.workspace import Workspace
from .data import Holder, Purge, Site

SECONDS = 15
"""For one server. What is unread by then is named as unchecked."""
_PAGE = 50
_AT_ONCE = 5
_SHOWN = 5


def banks(purge: Purge) -> Iterator[Holder]:
    servers: dict[Server, list[Workspace]] = {}
    for workspace in _workspaces(purge.site):
        if workspace.settings.hindsight_enabled:
            servers.setdefault(workspace.server, []).append(with_shared_bank(workspace))
    for server, workspaces in servers.items():
        yield from asyncio.run(_search(server, workspaces, purge.traces))
    if not servers and (purge.site.data_dir / FILE_NAME).exists():
        advice = "Hindsight was used here and is off now, so its banks were not searched."
        yield Holder("unchecked", "Hindsight", advice)


def _workspaces(site: Site) -> list[Workspace]:
    projects = [meta.parent.name for meta in site.usr.glob("projects/*/.a0proj")]
    profiles = {
        path.parents[1].name
        for scope in ("", "projects/*/.a0proj/")
        for path in site.usr.glob(f"{scope}agents/*/plugins/memory_hardening")
    }
    return [site.workspace_of(project, name) for project in ("", *projects) for name in {"agent0", *profiles}]


async def _search(server: Server, workspaces: list[Workspace], traces: Traces) -> list[Holder]:
    client, found = Client(time.monotonic), []
    unread = dict.fromkeys(named_target(workspace).bank for workspace in workspaces)
    try:
        async with asyncio.timeout(SECONDS):
            for prefix in {f"{one.settings.hindsight_bank_id_prefix}:" for one in workspaces}:
                listed = await client.banks(server, prefix, SECONDS)
                unread |= dict.fromkeys(bank for bank in listed if bank.startswith(prefix))
            for bank in list(unread):
                if ids := await _documents_holding(client, server, bank, traces):
                    shown = ", ".join(ids[:_SHOWN]) + " and more" * (len(ids) > _SHOWN)
                    advice = (
                        f"The Hindsight bank {bank} still holds it. Delete these documents there: {shown}."
                    )
                    found.append(Holder("bank", bank, advice))
                del unread[bank]
    except (HindsightError, TimeoutError) as error:
        why = str(error) or f"reading it took over {SECONDS} s"
        found += [
            Holder("unchecked", bank, f"The Hindsight bank {bank} may hold it: {why}") for bank in unread
        ]
    finally:
        await client.close()
    return found


async def _documents_holding(client: Client, server: Server, bank: str, traces: Traces) -> list[str]:
    turns, found = asyncio.Semaphore(_AT_ONCE), []

    async def holds(name: str) -> bool:
        async with turns:
            return traces.within((await client.document(server, bank, name, SECONDS)).original_text or "")

    for offset in count(0, _PAGE):
        page = await client.documents(server, bank, [], SECONDS, _PAGE, offset)
        names = [document.id for document in page.items]
        answers = await asyncio.gather(*map(holds, names))
        found += [name for name, held in zip(names, answers, strict=True) if held]
        if offset + _PAGE >= page.total:
            break
    return found
