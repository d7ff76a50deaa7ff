"""What the `dropped` route can do. docs/remembering.md lists the requests and answers."""

from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from ...core.origin import caused_by
from ...core.outcomes import PlainError
from ...write.dropped import DroppedFacts
from ..answers import Answer

Open = Callable[[str], Awaitable[Any]]
"""Gives the host's `Memory` for a store's name."""


async def answer(dropped: DroppedFacts, open_store: Open, body: object) -> Answer:
    request = body if isinstance(body, dict) else {}
    if (action := request.get("action")) not in ("list", "keep", "dismiss"):
        raise PlainError("action: it must be list, keep or dismiss.")
    done = {}
    if action != "list":
        if not (line := next((one for one in dropped.newest_first() if one.id == request.get("id")), None)):
            raise PlainError("This line is no longer in the list of dropped facts.")
        if action == "keep":
            with caused_by("dashboard", line.chat):
                key = await (await open_store(line.store)).insert_text(line.text, {"area": "fragments"})
            done = {"id": key, "message": f"Kept in the store {line.store}."}
        dropped.settle(line)
    return done | {"dropped": [*map(asdict, dropped.newest_first())]}
