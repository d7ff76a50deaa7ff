"""Copies a0hindsight's settings, and whether it is on, into ours for each project and profile."""

from pathlib import Path
from typing import Any

from ...core import layers
from ...core.outcomes import PlainError
from ...hindsight.older_settings import translate
from .. import a0
from ..config import GLOBAL, Scope, find_config, saved_for

OLDER_PLUGIN = "a0hindsight"


def import_settings(*, dry_run: bool) -> dict[str, Any]:
    """Every file is read before any is written, so a damaged one changes nothing."""
    host = a0.plugins()
    if not (configured := _scopes(OLDER_PLUGIN, "config.json")):
        raise PlainError(f"{OLDER_PLUGIN} is not installed, or has no saved settings")
    toggles = dict.fromkeys(_scopes(OLDER_PLUGIN, ".toggle-1"), True)
    toggles |= dict.fromkeys(_scopes(OLDER_PLUGIN, ".toggle-0"), False)
    if not any(toggles.values()):
        toggles.pop(GLOBAL, None)  # Off everywhere: the user has switched it off in order to change over.
    plans, report = [], []
    for project, profile in sorted({*configured, *toggles, *_scopes(a0.NAME, "config.json")}, reverse=True):
        nearest = layers.nearest_first(project, profile)
        enabled = next((toggles[scope] for scope in nearest if scope in toggles), True)
        theirs = _applying(OLDER_PLUGIN, project, profile)
        if theirs is None:
            continue
        translation = translate(theirs)
        enabled = enabled and bool(translation.values.get("hindsight_enabled", True))
        _applying(a0.NAME, project, profile)  # A damaged file of ours is not overwritten.
        # Each file of theirs stood alone, so every value is given. Saving keeps those that differ.
        saved = layers.defaults() | saved_for((project, profile))
        plans.append((project, profile, saved | translation.values | {"hindsight_enabled": enabled}))
        outcome = {"enabled": enabled, "imported": sorted(translation.values), "skipped": translation.skipped}
        report.append({"project": project, "profile": profile, **outcome})
    if dry_run:
        return {"message": "Nothing was changed.", "scopes": report}
    for project, profile, settings in reversed(plans):  # Each after those that it inherits from.
        host.save_plugin_config(a0.NAME, project, profile, settings)
    return {"message": f"Imported. Switch {OLDER_PLUGIN} off to change over.", "scopes": report}


def _scopes(plugin: str, file: str) -> list[Scope]:
    found = a0.plugins().find_plugin_assets(file, plugin_name=plugin)
    return [(asset["project_name"], asset["agent_profile"]) for asset in found]


def _applying(plugin: str, project: str, profile: str) -> dict[str, Any] | None:
    found = find_config(project, profile, plugin)
    try:
        return layers.read_file(Path(found["path"])) if found else None
    except ValueError as error:
        raise PlainError(f"{found['path']} cannot be read: {error}") from None
