"""The host keeps only facts that match its English keyword lists, and does not say which it dropped."""

from collections.abc import Sequence
from typing import Any

from ...native.jobs import current_job
from .. import a0
from ..registry import Function, Patch
from .mend import Mend


class QualityReport(Mend):
    name = "quality_report"

    def patches(self) -> Sequence[Patch]:
        def quality() -> Any:
            return a0.module("plugins._memory.helpers.memory_quality")

        return (self.patch(quality, is_auto_fragment_worth_saving=self._showing),)

    def _showing(self, original: Function) -> Function:
        def is_worth_saving(text: str, *args: Any, **kwargs: Any) -> Any:
            worth = original(text, *args, **kwargs)
            if not worth:
                self.count()
                if (job := current_job()) and job.log_item:
                    job.log_item.stream(dropped_by_quality_filter=f"{text}\n")
            return worth

        return is_worth_saving
