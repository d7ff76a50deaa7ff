"""Prometheus inside the host: counts from the event stream, and the library that writes them out."""

from collections.abc import Callable
from time import time
from typing import Any

from ..core.events import Problem
from ..core.outcomes import PlainError
from ..host.answers import Answer, answering
from ..host.area import Area
from ..report.metrics_library import NAME, Library
from ..report.metrics_tally import Tally
from ..report.metrics_text import Exposition
from ..runtime import Runtime


class MetricsArea(Area):
    def __init__(self, runtime: Runtime, stats: Callable[[], dict[str, Any]]) -> None:
        self.runtime = runtime
        self._stats = stats
        self._library = Library(self.runtime.data_dir)
        self._tally = Tally()
        self._exposition = Exposition(self._tally)
        self._scrapes = 0
        self._scraped_at: float | None = None
        self.runtime.events.subscribe(self._tally)

    def tick(self) -> None:
        if self.runtime.settings().metrics_enabled and (prometheus := self._library.find()):
            self._tally.histograms(prometheus)

    def stop(self) -> None:
        self._library.cancel_install()

    def stats(self) -> dict[str, Any]:
        library = {"library": self._library.version, "installing": self._library.installing}
        return {"metrics": {**library, "scrapes": self._scrapes, "last_scrape_at": self._scraped_at}}

    def scrape(self) -> bytes:
        if not self.runtime.settings().metrics_enabled:
            raise PlainError("Metrics are off. Switch on metrics_enabled in the plugin's global settings.")
        if not (prometheus := self._library.find()):
            raise PlainError(
                f"{NAME} is not installed. Press Install on the plugin's Prometheus card, or the plugin's "
                "Execute button: either puts it under usr/memory_hardening/. No restart is needed."
            )
        self._scrapes, self._scraped_at = self._scrapes + 1, time()
        return self._exposition.text(prometheus, self._stats())

    @answering
    async def answer_install(self) -> Answer:
        return {"message": await self.runtime.bulkhead.run("pip", "", self._library.install)}

    def install_with_plugin(self) -> None:
        """The host deletes a plugin whose install hook raises, and an offline machine is no reason to."""
        with self.runtime.events.contained("install"):
            try:
                if self.runtime.settings().metrics_enabled:
                    self._library.install()
            except PlainError as error:
                title = "Prometheus metrics are not available"
                self.runtime.events.emit(Problem("metrics", "", title, str(error), "info", passing=True))
