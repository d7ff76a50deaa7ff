"""Gives a bank its missions, once for each set of values."""

import hashlib
import json

from ..core.events import EventStream, Problem
from ..core.outcomes import FaultKind, Outcome
from ..core.settings import Settings
from .api.client import Client, Server
from .api.faults import HindsightError
from .database import Settled
from .events import Activity

FIELDS = (
    "reflect_mission",
    "retain_mission",
    "observations_mission",
    "retain_custom_instructions",
    "retain_extraction_mode",
    "enable_observations",
)
_PASSING = (FaultKind.TIMEOUT, FaultKind.UNREACHABLE, FaultKind.OVERLOADED)


class Missions:
    def __init__(self, client: Client, applied: Settled, events: EventStream) -> None:
        self._client = client
        self._applied = applied
        self._events = events
        self._refused: set[tuple[str, str]] = set()

    async def apply(self, server: Server, bank: str, settings: Settings) -> None:
        """Raises during an outage. A server that only refuses the missions still gets its items."""
        policy, limit = settings.hindsight_bank_config_policy, settings.hindsight_bank_config_timeout_seconds
        wanted = {name: value for name in FIELDS if (value := getattr(settings, f"hindsight_{name}")) != ""}
        mark = hashlib.sha256(json.dumps([policy, wanted]).encode()).hexdigest()[:16]
        # Each mark is kept, or two projects that share a bank would undo each other at every turn.
        key = server.url, f"{bank}/{mark}"
        if policy == "never" or key in self._applied.values or key in self._refused:
            return
        try:
            if policy == "fill_empty":
                own = await self._client.overrides(server, bank, limit)
                wanted = {name: value for name, value in wanted.items() if own.get(name) in (None, "")}
                if own.get("retain_mission") not in (None, "", settings.hindsight_retain_mission):
                    # Our extraction rules would take the place of the mission that the bank was given.
                    wanted.pop("retain_extraction_mode", None)
                    wanted.pop("retain_custom_instructions", None)
            if wanted:
                await self._client.configure(server, bank, wanted, limit)
        except HindsightError as error:
            if error.fault.kind in _PASSING or self._client.pause_left(server):
                raise
            await self._client.check(server, limit)
            self._refused.add(key)
            message = f"{bank} keeps the server's defaults: {error}"
            title = "Hindsight refused the bank's missions"
            self._events.emit(Problem("hindsight_missions", bank, title, message, passing=True))
            self._events.emit(Activity("set_up", Outcome.FAILED, bank, detail=str(error)))
        else:
            self._applied.keep(*key, policy)
            self._events.emit(Activity("set_up", Outcome.OK, bank, items=len(wanted)))
