"""An Agent Zero as seen from outside: its stores, settings and secrets, and whether it runs."""

import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import click
import psutil
from dotenv import dotenv_values

from ..core import layers
from ..core.settings import Settings, resolve
from ..hindsight.workspace import KEY_NAME, Workspace, local_port
from ..store.environment import StorePolicy
from ..store.folder import Folder
from ..store.listing import PROJECT_PREFIX, store_paths

PLUGIN = "memory_hardening"
MEMORY_DEFAULTS: dict[str, Any] = {
    "project_memory_isolation": True,
    "agent_memory_subdir": "default",
    "memory_recall_enabled": True,
    "memory_recall_memories_max_search": 12,
    "memory_recall_solutions_max_search": 8,
    "memory_recall_memories_max_result": 5,
    "memory_recall_solutions_max_result": 3,
    "memory_recall_similarity_threshold": 0.7,
    "memory_recall_query_prep": False,
    "memory_recall_post_filter": False,
}
"""What recall reads of the host's `_memory` plugin. A container's volume does not hold its defaults."""
_CREDENTIALS = ("API_KEY_", "AUTH_LOGIN", "AUTH_PASSWORD", "RFC_PASSWORD", "ROOT_PASSWORD")


@dataclass(frozen=True)
class Installation:
    root: Path

    @property
    def usr(self) -> Path:
        return self.root / "usr"

    @property
    def data_dir(self) -> Path:
        return self.usr / PLUGIN

    @property
    def plugin_dir(self) -> Path:
        return self.usr / "plugins" / PLUGIN

    @property
    def is_agent_zero(self) -> bool:
        """A folder with only `usr/` counts, since that is all that a container's volume holds."""
        signs = ("plugins/_memory", "usr/plugins/_model_config", "usr/memory", "usr/settings.json")
        return any((self.root / sign).exists() for sign in signs)

    def projects(self) -> dict[str, Path]:
        """Each project's `.a0proj`."""
        return {meta.parent.name: meta for meta in sorted(self.usr.glob("projects/*/.a0proj"))}

    def stores(self) -> dict[str, Folder]:
        """Every folder that holds a store or, like a new project's, is the place for one."""
        paths = store_paths(self.usr / "memory", self.usr / "projects", unused=True)
        return {name: Folder(name, path) for name, path in paths.items()}

    def used_stores(self) -> list[Folder]:
        return [folder for folder in self.stores().values() if is_used(folder)]

    def store(self, name: str, *, may_be_new: bool = False) -> Folder:
        """A name is looked up, never joined to a path."""
        stores = {key: folder for key, folder in self.stores().items() if may_be_new or is_used(folder)}
        if folder := stores.get(name.rstrip("/")):
            return folder
        known = f"Its stores: {', '.join(stores)}." if stores else "It has none yet."
        raise click.UsageError(f"{self.root} has no memory store named {name!r:.100}. {known}")

    @cached_property
    def config_files(self) -> dict[tuple[str, str], Path]:
        """The saved settings, by project and profile. Both are empty for the global scope."""
        return self._config_files(PLUGIN)

    def _config_files(self, plugin: str) -> dict[tuple[str, str], Path]:
        files: dict[tuple[str, str], Path] = {}
        config = f"plugins/{plugin}/config.json"
        for project, scope in {"": self.usr, **self.projects()}.items():
            if (scope / config).exists():
                files[project, ""] = scope / config
            files |= {(project, path.parents[2].name): path for path in scope.glob(f"agents/*/{config}")}
        return files

    def settings(self, project: str = "", profile: str = "") -> Settings:
        """The scope's file over those above it, and `A0_SET_` variables where there is no global one."""
        scopes = [scope for scope in layers.nearest_first(project, profile) if scope in self.config_files]
        saved = [layers.read_or_defaults(self.config_files[scope]) for scope in scopes]
        if layers.GLOBAL not in scopes:
            saved.append(self._overrides(PLUGIN, layers.defaults()))
        return resolve(layers.merged(saved))[0]

    def memory_settings(self, project: str, profile: str) -> dict[str, Any]:
        """Those of the host's `_memory` plugin."""
        if not (path := _applying(self._config_files("_memory"), project, profile)):
            return MEMORY_DEFAULTS | self._overrides("_memory", MEMORY_DEFAULTS)
        try:
            saved = MEMORY_DEFAULTS | json.loads(path.read_bytes())
            return {
                key: type(default)(saved[key] or type(default)()) for key, default in MEMORY_DEFAULTS.items()
            }
        except (ValueError, TypeError, RecursionError) as error:
            raise click.ClickException(f"{path} does not hold valid settings: {error}") from None

    def _overrides(self, plugin: str, defaults: Mapping[str, object]) -> dict[str, object]:
        variables, found = {**os.environ, **_variables_in(self.usr / ".env", interpolate=True)}, {}
        for key, default in defaults.items():
            name = f"A0_SET_{plugin}__{key}"
            if (text := variables.get(name, variables.get(name.upper()))) is not None:
                with suppress(ValueError, TypeError):
                    found[key] = _as_the_host_reads(text.strip(), default)
        return found

    def secrets(self, project: str = "") -> dict[str, str]:
        """What the host would mask."""
        found = _read_env(self.usr / "secrets.env")
        found |= {key: value for key, value in self._dotenv.items() if key.startswith(_CREDENTIALS)}
        return found | _read_env(self.projects()[project] / "secrets.env") if project else found

    def workspace(self, project: str, profile: str) -> Workspace:
        folder = self.projects()[project].parent if project else self.usr / "workdir"
        variable = self._dotenv.get(KEY_NAME) or os.environ.get(KEY_NAME, "")
        overall = Workspace(self.settings(), secrets=self.secrets(), key_variable=variable)
        port = local_port(overall.settings)
        return Workspace(
            self.settings(project, profile),
            project,
            profile,
            folders=lambda: [folder],
            secrets=self.secrets(project),
            key_variable=variable,
            host_root=self.root,
            local_port=port,
            local_key=overall.own_key if port else None,
        )

    @cached_property
    def _dotenv(self) -> dict[str, str]:
        return _read_env(self.usr / ".env")

    @cached_property
    def policy(self) -> StorePolicy:
        source = self.root / "plugins/_memory/helpers/memory.py"
        keeps_checksum = source.is_file() and b"_write_index_hash" in source.read_bytes()
        return StorePolicy.of(self.root, self.settings(), write_checksum=keeps_checksum)

    @cached_property
    def pid(self) -> int | None:
        """Of the Agent Zero that runs from this folder. With the plugin off, no lock gives it away."""
        for process in psutil.process_iter(["cmdline", "cwd"]):
            program, *words = process.info["cmdline"] or [""]
            scripts = [word for word in words if Path(word).name == "run_ui.py"]
            here = Path(process.info["cwd"] or "/")
            if scripts and "python" in program.lower() and (here / scripts[0]).resolve().parent == self.root:
                return process.pid
        return None


def _applying(files: Mapping[tuple[str, str], Path], project: str, profile: str) -> Path | None:
    return next((files[scope] for scope in layers.nearest_first(project, profile) if scope in files), None)


def is_used(folder: Folder) -> bool:
    return bool(folder.contents()) or folder.archived.exists() or folder.used.exists()


def project_of(folder: Folder) -> str:
    return folder.name.removeprefix(PROJECT_PREFIX) if folder.name.startswith(PROJECT_PREFIX) else ""


def _as_the_host_reads(text: str, default: object) -> object:
    if isinstance(default, bool):
        return text.lower() in ("true", "1", "yes", "on")
    convert: Callable[[str], object] = json.loads if isinstance(default, dict) else type(default)
    return convert(text)


def _read_env(path: Path) -> dict[str, str]:
    return {key.upper(): value for key, value in _variables_in(path, interpolate=False).items() if value}


def _variables_in(path: Path, *, interpolate: bool) -> dict[str, str]:
    try:
        values = dotenv_values(path, interpolate=interpolate, encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise click.ClickException(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    return {key: value for key, value in values.items() if value is not None}
