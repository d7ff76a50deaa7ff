"""The write area: which of the host's classes and functions it takes over."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...runtime import Runtime
from ...write.jobs import current_job
from .. import a0
from ..area import Area, ExtensionGuard
from ..hot_patches import HotPatches
from ..knowledge import Knowledge
from ..registry import Function, Patch
from ..scopes import Scopes
from ..stores import stock_cosine
from .changes import Changes
from .consolidation import Consolidation
from .memorize import MemorizeJobs


class WriteArea(Area):
    def __init__(self, runtime: Runtime, scopes: Scopes, patches: HotPatches, knowledge: Knowledge) -> None:
        self._patches, self._knowledge = patches, knowledge
        self._jobs = MemorizeJobs(runtime, scopes)
        self.retry_queue = self._jobs.queue

    def patches(self) -> Sequence[Patch]:
        def quality() -> Any:
            return a0.module("plugins._memory.helpers.memory_quality")

        return (
            Changes(self._patches).patch(),
            stock_cosine.patch(self._patches.settings),
            *self._jobs.patches(),
            *Consolidation(self._patches).patches(),
            *self._knowledge.patches(),
            self._patches.wrap("quality_report", quality, is_auto_fragment_worth_saving=self._worth_saving),
        )

    def extension_guards(self) -> Mapping[str, ExtensionGuard]:
        return {"monologue_end": self._jobs.guard_extension}

    def start(self) -> None:
        self._jobs.start()

    def tick(self) -> None:
        self._jobs.tick()

    def stop(self) -> None:
        self._jobs.stop()

    def stats(self) -> dict[str, Any]:
        return {"memorize_watchdogs": self._jobs.watchdog.snapshot()}

    def _worth_saving(self, original: Function) -> Function:
        """The host keeps only facts that match its English keyword lists, and does not say which it drops."""

        def is_worth_saving(text: str, *args: Any, **kwargs: Any) -> Any:
            if not (worth := original(text, *args, **kwargs)):
                self._patches.count("quality_report")
                if (job := current_job()) and job.log_item:
                    job.log_item.stream(dropped_by_quality_filter=f"{text}\n")
            return worth

        return is_worth_saving
