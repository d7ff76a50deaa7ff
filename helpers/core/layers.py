"""How the settings files of several scopes combine. A project's or profile's file holds only what differs."""

import json
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from .features import FEATURES, SETTINGS
from .settings import resolve

Scope = tuple[str, str]
"""Project and profile; both empty for the global scope."""
GLOBAL: Scope = ("", "")
PROCESS_WIDE = {setting.key for each in FEATURES if each.process_wide for setting in each.all_settings}
# Earlier settings pages saved all of these. Thinning drops the last two, so its result never looks full.
_IN_EVERY_FULL_FILE = {
    "hardening_enabled",
    "watchdog_enabled",
    "breaker_enabled",
    "health_probe_enabled",
    "telemetry_enabled",
}


def nearest_first(project: str, profile: str) -> list[Scope]:
    """The scope and those that it inherits from, in the host's order."""
    scopes = ((project, profile), (project, ""), ("", profile), GLOBAL)
    return sorted(set(scopes), key=lambda scope: (not scope[0], not scope[1]))


def read_file(path: Path) -> dict[str, Any]:
    """Raises ValueError, whatever is wrong."""
    try:
        saved = json.loads(path.read_bytes())
    except (OSError, RecursionError) as error:
        raise ValueError(error) from None
    if not isinstance(saved, dict):
        raise ValueError("it must hold one JSON object")
    return saved


def read_or_defaults(path: Path) -> dict[str, Any]:
    """A file that cannot be read inherits nothing: it may have kept a project away from a server."""
    try:
        return read_file(path)
    except ValueError:
        return defaults()


def defaults() -> dict[str, Any]:
    return vars(resolve({})[0])


def is_full(saved: Mapping[str, object]) -> bool:
    """A full copy stands alone, as it did when it was written: a key that it lacks has its default."""
    return saved.keys() >= _IN_EVERY_FULL_FILE


def merged(files: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Of `files`, nearest first. None beyond a full one is asked for."""
    values: dict[str, Any] = {}
    for saved in files:
        values = {**saved, **values}
        if is_full(saved):
            break
    return values


def thinned(values: Mapping[str, Any], inherited: Mapping[str, Any], keep: Collection[str]) -> dict[str, Any]:
    """What a scope must hold to have `values`, and the keys in `keep`."""

    def differs(key: str) -> bool:
        if key not in SETTINGS:
            return bool(values[key] != inherited.get(key))
        return values[key] != inherited.get(key, SETTINGS[key].default) and (
            resolve({key: values[key]}) != resolve({key: inherited.get(key)})
        )

    return {key: values[key] for key in values if key not in PROCESS_WIDE and (key in keep or differs(key))}
