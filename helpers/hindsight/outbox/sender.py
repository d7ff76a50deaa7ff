"""Empties the outbox. Each target has its own drain and backoff, so one dead server holds up no other."""

import asyncio
import math
import random
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from ...core.events import EventStream
from ...core.outcomes import FaultKind, Unavailable
from ..api.client import Client, Server, path_part
from ..api.faults import HindsightError, explain
from ..bank_guards import BankGuards
from ..banks import Banks, Target
from ..database import contained
from ..missions import Missions
from ..workspace import Workspace
from .delivery import SHORTEST_POLL, Delivery
from .monitor import OutboxMonitor
from .queue import Outbox

WINDOW = 32
"""Unfinished operations that a drain gives the server at a time. One older than a minute no longer counts."""
WINDOW_SECONDS = 60.0
LONGEST_BACKOFF = 60.0
HELD_SECONDS = 2.0
IDLE_SECONDS = 60.0


@dataclass
class _Drain:
    task: asyncio.Task[None] | None = None
    not_before: float = 0.0
    outages: int = 0
    trouble: str = ""


@dataclass
class Sender:
    outbox: Outbox
    client: Client
    banks: Banks
    missions: Missions
    delivery: Delivery
    monitor: OutboxMonitor
    guards: BankGuards
    workspace_of: Callable[[str, str], Workspace]
    events: EventStream
    now: Callable[[], float]

    def __post_init__(self) -> None:
        self._drains: dict[Target, _Drain] = {}
        self._woken = asyncio.Event()

    async def run(self) -> None:
        with contained(self.events, "hindsight outbox"):
            self.outbox.forget_backoff()
        while True:
            self._woken.clear()
            pause = HELD_SECONDS
            with contained(self.events, "hindsight outbox"):
                pause = min(self.dispatch() - self.now(), IDLE_SECONDS)
            with suppress(TimeoutError):
                async with asyncio.timeout(pause):
                    await self._woken.wait()

    def wake(self) -> None:
        self._woken.set()

    def try_now(self) -> None:
        for drain in self._drains.values():
            drain.not_before, drain.outages = 0.0, 0
        self.wake()

    def dispatch(self) -> float:
        """Start every drain that has work, and say when to look again."""
        self.outbox.release_drafts()
        groups, now, soonest = self.outbox.groups(), self.now(), math.inf
        active = {group.target for group in groups if group.state in ("queued", "sent")}
        self._drains = {
            target: drain for target, drain in self._drains.items() if drain.task or target in active
        }
        for group in groups:
            if group.state == "draft":
                soonest = min(soonest, group.due_at)
            elif group.state != "parked":
                drain = self._drains.setdefault(group.target, _Drain())
                start = max(group.due_at, drain.not_before)
                if not drain.task and start <= now:
                    drain.task = asyncio.create_task(self._serve(group.target, drain))
                elif not drain.task:
                    soonest = min(soonest, start)
        troubles = {target: drain.trouble for target, drain in self._drains.items() if drain.trouble}
        self.monitor.review(self.outbox, groups, troubles)
        return soonest

    async def _serve(self, target: Target, drain: _Drain) -> None:
        pause = LONGEST_BACKOFF
        with contained(self.events, "hindsight delivery"):
            pause = await self._round(target, drain)
        drain.not_before, drain.task = self.now() + pause, None
        self.wake()

    async def _round(self, target: Target, drain: _Drain) -> float:
        """One batch. Returns how long the drain should rest."""
        workspace = self.workspace_of(target.project, target.profile)
        if not workspace.is_on:
            where = f"the project {target.project}" if target.project else "their profile"
            drain.trouble = f"Hindsight is off for {where}: switch it on, or drop its items."
            return HELD_SECONDS
        # The key in the settings belongs to the server in the settings.
        current = workspace.server.url == target.server
        server = workspace.server if current else Server(target.server)
        if pause := self.client.pause_left(server):
            return pause
        if current and self.guards.refusal(target, workspace.settings, waited_for=False):
            return HELD_SECONDS
        try:
            worked = await self._deliver(target, server, workspace)
        except Unavailable:  # The user has been asked to choose a bank.
            return HELD_SECONDS
        except HindsightError as error:
            drain.outages += 1
            if drain.outages > 1 or error.fault.kind is not FaultKind.OVERLOADED:
                advice = " The settings now name another server: move the items there on the dashboard."
                drain.trouble = explain(error.fault) if current else f"{error}.{advice}"
            return min(2.0 ** min(drain.outages - 1, 10), LONGEST_BACKOFF) * random.uniform(0.5, 1)
        if worked:
            drain.outages, drain.trouble = 0, ""
        return 0.0 if worked else SHORTEST_POLL

    async def _deliver(self, target: Target, server: Server, workspace: Workspace) -> bool:
        path_part(target.bank)  # A bad id is the target's fault, and must not park its items.
        if target.provisional:
            self.outbox.settle(target, await self.banks.settle(target, server, workspace))
            return True
        if not target.borrowed:
            await self.missions.apply(server, target.bank, workspace.settings)
        room = WINDOW - self.outbox.sent_since(target, self.now() - WINDOW_SECONDS)
        batch = self.outbox.due(target, "sent", WINDOW) + self.outbox.due(target, "queued", room)
        for item_id in batch:
            # Read only now: the user may have dropped or moved it during this batch.
            if (entry := self.outbox.get(item_id)) and entry.target == target:
                await self.delivery.advance(entry, server, workspace)
        return bool(batch)
