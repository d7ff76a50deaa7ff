"""Noticing that the plugin's folder holds another version than the one that runs."""

from typing import Any

from ..core import release
from ..core.events import EventStream, Problem, Recovered
from ..host.area import Area
from ..store.folder import Stamp, stamp


class UpdatesArea(Area):
    def __init__(self, events: EventStream) -> None:
        self._events = events
        self._installed = release.VERSION
        self._stamp: Stamp = None

    def tick(self) -> None:
        self.restart_request()

    def stats(self) -> dict[str, Any]:
        return {"version": {"running": release.VERSION, "installed": self._installed}}

    def restart_request(self) -> str | None:
        """What to tell the user, or None when the installed version runs. The first to notice notifies."""
        before, found = self._installed, stamp(release.MANIFEST)
        if found != self._stamp:
            self._installed, self._stamp = release.version_on_disk() or before, found
        if self._installed == release.VERSION:
            if before != release.VERSION:
                self._events.emit(Recovered("restart_needed", "update"))
            return None
        message = (
            f"Memory Hardening {self._installed} is installed, but {release.VERSION} is still running. "
            "Restart Agent Zero to switch. Until then the dashboard is closed."
        )
        if before != self._installed:
            title = "Restart Agent Zero to finish the update"
            self._events.emit(Problem("restart_needed", "update", title, message))
        return message
