"""Settings for each project and profile, read once and again only when their file changes."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.events import EventStream, Problem, Recovered
from ..core.settings import Settings, resolve
from . import a0

Scope = tuple[str, str]
"""Project and profile; both empty for the global scope."""
GLOBAL: Scope = ("", "")


@dataclass(frozen=True)
class _Loaded:
    settings: Settings
    stamp: tuple[Any, ...]


def scope_of(agent: a0.Agent | None) -> Scope:
    return (a0.project_of(agent), agent.config.profile or "") if agent else GLOBAL


class SettingsCache:
    def __init__(self) -> None:
        self._defaults = resolve({})[0]
        self._loaded: dict[Scope, _Loaded] = {}

    def get(self, scope: Scope = GLOBAL) -> Settings:
        """As of the last `refresh`. Touches no file."""
        loaded = self._loaded.get(scope) or self._loaded.get(GLOBAL)
        return loaded.settings if loaded else self._defaults

    @property
    def scopes(self) -> list[Scope]:
        return list(self._loaded)

    def refresh(self, scope: Scope, events: EventStream) -> None:
        path = _find(*scope)
        try:
            info = path.stat() if path else None
        except FileNotFoundError:
            path = info = None
        stamp = (path, info.st_mtime_ns, info.st_size) if info else ()
        earlier = self._loaded.get(scope)
        if earlier and earlier.stamp == stamp:
            return
        try:
            settings, complaints = resolve(read_config(path))
        except (OSError, ValueError, RecursionError) as error:
            # The host saves in place, so this may be half a file: keep what the user had.
            settings, kept = (
                (earlier.settings, "last good settings") if earlier else (self._defaults, "defaults")
            )
            complaints = [f"It cannot be read as JSON ({error}); using the {kept}."]
        self._loaded[scope] = _Loaded(settings, stamp)
        where = str(path.relative_to(a0.root())) if path else "default_config.yaml"
        if earlier and earlier.stamp and earlier.stamp[0] != path:
            events.emit(Recovered("settings", str(earlier.stamp[0].relative_to(a0.root()))))
        if complaints:
            message = f"{where}: {' '.join(complaints)}"
            events.emit(Problem("settings", where, "Check the Memory Hardening settings", message))
        else:
            events.emit(Recovered("settings", where))


def stored_secrets(project: str = "") -> dict[str, str]:
    """Name to value, the project's over the global ones."""
    host = a0.module("helpers.secrets")
    store = host.get_project_secrets_manager(project, True) if project else host.get_default_secrets_manager()
    return dict(store.load_secrets())


def find_config(project: str, profile: str, plugin: str = a0.NAME) -> Any:
    """The host's record of the file that applies, with its `path` and `project_name`, or None."""
    return a0.plugins().find_plugin_asset(plugin, "config.json", project_name=project, agent_profile=profile)


def read_config(path: Path | str | None) -> dict[str, Any]:
    # With no file the host gives default_config.yaml, under any A0_SET_ variables.
    saved = json.loads(Path(path).read_bytes()) if path else a0.plugins().get_plugin_config(a0.NAME) or {}
    if not isinstance(saved, dict):
        raise ValueError("it must hold one JSON object")
    return saved


def _find(project: str, profile: str) -> Path | None:
    found = find_config(project, profile)
    if project and profile and not (found and found["project_name"]):
        # v1.7 overlooks a project's own file when the agent has a profile.
        of_project = find_config(project, "")
        found = of_project if of_project and of_project["project_name"] else found
    return Path(found["path"]) if found else None
