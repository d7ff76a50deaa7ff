"""Settings for each project and profile, read once and again only when one of their files changes."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core import layers
from ..core.events import EventStream, Problem, Recovered
from ..core.layers import GLOBAL as GLOBAL
from ..core.layers import Scope as Scope
from ..core.outcomes import PlainError
from ..core.refusals import complaints_about
from ..core.settings import Settings, resolve
from . import a0

FILE = "config.json"


@dataclass(frozen=True)
class _Loaded:
    settings: Settings
    stamps: dict[Path, tuple[int, int]]


def scope_of(agent: a0.Agent | None) -> Scope:
    return (a0.project_of(agent), agent.config.profile or "") if agent else GLOBAL


class SettingsCache:
    def __init__(self) -> None:
        self._defaults = resolve({})[0]
        self._loaded: dict[Scope, _Loaded] = {}
        self._last_good: dict[Path, dict[str, Any]] = {}

    def get(self, scope: Scope = GLOBAL) -> Settings:
        """As of the last `refresh`. Touches no file."""
        loaded = self._loaded.get(scope) or self._loaded.get(GLOBAL)
        return loaded.settings if loaded else self._defaults

    @property
    def scopes(self) -> list[Scope]:
        return list(self._loaded)

    def refresh(self, scope: Scope, events: EventStream) -> None:
        files, stamps = files_of(scope), {}
        for path in files.values():
            with suppress(FileNotFoundError):
                info = path.stat()
                stamps[path] = (info.st_mtime_ns, info.st_size)
        earlier = self._loaded.get(scope)
        if earlier and earlier.stamps == stamps:
            return
        values = layers.merged(_contents(files, lambda path: self._read(path, events)))
        self._loaded[scope] = _Loaded(resolve(values, scope)[0], stamps)
        for gone in earlier.stamps.keys() - stamps.keys() if earlier else ():
            self._last_good.pop(gone, None)
            events.emit(Recovered("settings", name_of(gone)))
        if scope == GLOBAL:
            _report("default_config.yaml", [] if files else resolve(values)[1], events)

    def _read(self, path: Path, events: EventStream) -> dict[str, Any]:
        try:
            self._last_good[path] = saved = layers.read_file(path)
            complaints = complaints_about(saved)
        except ValueError as error:
            # The host saves in place, so this may be half a file: keep what the user had.
            kept = "last good settings" if path in self._last_good else "defaults"
            saved = self._last_good.get(path, layers.defaults())
            complaints = [f"It cannot be read as JSON ({error}); using the {kept}."]
        _report(name_of(path), complaints, events)
        return saved


def check_scope(project: str, profile: str) -> None:
    """For a scope that a request names."""
    if re.search(r"[/\\*?\[\0]|^\.\.?$", project) or not re.fullmatch(r"[\w-][\w. -]*|", profile):
        raise PlainError("`project` and `profile` are names, not paths or patterns")
    if project and not os.path.isdir(a0.module("helpers.projects").get_project_folder(project)):  # noqa: PTH112
        raise PlainError(f"there is no project {project!r:.100}")


def stored_secrets(project: str = "") -> dict[str, str]:
    """Name to value, the project's over the global ones."""
    host = a0.module("helpers.secrets")
    store = host.get_project_secrets_manager(project, True) if project else host.get_default_secrets_manager()
    return dict(store.load_secrets())


def find_config(project: str, profile: str, plugin: str = a0.NAME) -> Any:
    """The host's record of the nearest file, with its `path`, `project_name` and `agent_profile`, or None."""
    return a0.plugins().find_plugin_asset(plugin, FILE, project_name=project, agent_profile=profile)


def saved_files() -> dict[Scope, Path]:
    """Every scope's own file."""
    usr, file = a0.root() / "usr", f"plugins/{a0.NAME}/{FILE}"
    files: dict[Scope, Path] = {}
    for project, folder in {"": usr, **project_folders()}.items():
        if (folder / file).exists():
            files[project, ""] = folder / file
        files |= {(project, path.parents[2].name): path for path in folder.glob(f"agents/*/{file}")}
    return files


def project_folders() -> dict[str, Path]:
    return {meta.parent.name: meta for meta in sorted(a0.root().glob("usr/projects/*/.a0proj"))}


def files_of(scope: Scope) -> dict[Scope, Path]:
    """The files that apply, nearest first."""
    project, profile = scope
    files = {}
    # Not by the host's search: that of v1.7 overlooks a project's own file when the agent has a profile.
    for each in dict.fromkeys((scope, (project, ""))) if project else ():
        if (path := Path(a0.plugins().determine_plugin_asset_path(a0.NAME, *each, FILE))).exists():
            files[each] = path
    found = find_config("", profile)
    if found and found["agent_profile"]:
        files["", profile] = Path(found["path"])
        found = find_config(*GLOBAL)
    return files | {GLOBAL: Path(found["path"])} if found else files


def saved_for(scope: Scope) -> dict[str, Any]:
    """What the scope's files say together, unchecked."""
    return layers.merged(_contents(files_of(scope), layers.read_or_defaults))


def inherited_by(scope: Scope) -> dict[str, Any]:
    """The same without the scope's own file."""
    above = {each: path for each, path in files_of(scope).items() if each != scope}
    return layers.merged(_contents(above, layers.read_or_defaults))


def own_values(scope: Scope) -> dict[str, Any]:
    """Nothing if the scope has no file that can be read."""
    with suppress(KeyError, ValueError):
        return layers.read_file(files_of(scope)[scope])
    return {}


def name_of(path: Path) -> str:
    return str(path.relative_to(a0.root()))


def _contents(files: dict[Scope, Path], read: Callable[[Path], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    yield from map(read, files.values())
    if GLOBAL not in files:
        # The host then gives default_config.yaml, under any A0_SET_ variables.
        with suppress(ValueError):  # It has just begun to write the file.
            yield a0.plugins().get_plugin_config(a0.NAME) or {}


def _report(where: str, complaints: list[str], events: EventStream) -> None:
    if complaints:
        message = f"{where}: {' '.join(complaints)}"
        events.emit(Problem("settings", where, "Check the Memory Hardening settings", message))
    else:
        events.emit(Recovered("settings", where))
