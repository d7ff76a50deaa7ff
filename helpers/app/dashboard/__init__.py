"""The dashboard's area: what it remembers of recalls, its route, and the settings page's two hooks."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...core.events import Counted, Event, RecallEnded
from ...host import a0
from ...host.answers import answering
from ...host.area import Area
from ...host.config import saved_for
from ...host.recall.reranker import Reranker
from ...host.recall.trial import Trials
from ...host.stores import StoresArea
from ...report.last_hour import LastHour
from ...report.last_recalls import LastRecalls
from ...runtime import Runtime
from ...write.retry_queue import RetryQueue
from ..status import StatusArea
from . import key_sweep, recalls, settings_page
from .actions import Actions
from .drills import Drills
from .transfer import Transfers

SWEEP_EVERY_SECONDS = 10


class DashboardArea(Area):
    def __init__(
        self,
        runtime: Runtime,
        stores: StoresArea,
        status: StatusArea,
        stats: Callable[[], dict[str, Any]],
        reranker: Reranker,
        trials: Trials,
        model_names: Callable[[], list[str]],
        queue: RetryQueue,
    ) -> None:
        self.runtime = runtime
        self.last_hour = LastHour(self.runtime.clock)
        self.last_recalls = LastRecalls(self.runtime.clock)
        self.drills = Drills(self.runtime)
        self.transfers = Transfers(runtime, stores)
        actions = Actions(
            runtime,
            stores,
            status,
            stats,
            self.last_hour,
            self.last_recalls,
            self.drills,
            self.transfers.imports,
            reranker,
            trials,
            model_names,
            queue,
        )
        self._sweep_at = 0.0
        self._swept: dict[Path, int] = {}
        self.answer = answering(actions.answer)
        runtime.events.subscribe(self._observe)

    @property
    def live(self) -> bool:
        return bool(self.runtime.settings().dashboard_enabled)

    def tick(self) -> None:
        if (now := self.runtime.clock()) >= self._sweep_at:
            self._sweep_at = now + SWEEP_EVERY_SECONDS
            key_sweep.sweep(self.runtime.events, self._swept)
        self.drills.end_if_due()
        if not self.live:
            self.last_recalls.clear()

    def stop(self) -> None:
        self.drills.end()
        self.last_recalls.clear()
        key_sweep.sweep(self.runtime.events, self._swept)

    def stats(self) -> dict[str, Any]:
        return {"drill": self.drills.snapshot()}

    async def on_prompt_built(self, agent: a0.Agent, **_: Any) -> None:
        """Async, so that it runs after Hindsight has added its part of the prompt."""
        if self.live:
            for recall in recalls.in_prompt(agent):
                self.last_recalls.note(recall)

    # A required recall that fails ends the turn before its prompt is built.
    on_turn_ended = on_prompt_built

    def settings_read(self, data: dict[str, Any]) -> None:
        with self.runtime.events.contained("settings page"):
            settings_page.show(data)

    def settings_saving(self, settings: dict[str, Any], project: str, profile: str) -> dict[str, Any]:
        return settings_page.to_save(settings, (project or "", profile or ""))

    def settings_of(self, project: str, profile: str) -> dict[str, Any]:
        return saved_for((project, profile))

    def _observe(self, event: Event) -> None:
        if isinstance(event, RecallEnded) and self.live:
            self.last_hour.add(event)
        elif isinstance(event, Counted) and event.name == "purged":
            self.last_recalls.clear()
