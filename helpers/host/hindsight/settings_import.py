"""Copies each of a0hindsight's saved settings files into ours for the same project and profile."""

import json
from pathlib import Path
from typing import Any

from ...core.outcomes import PlainError
from ...hindsight.older_settings import translate
from .. import a0

OLDER_PLUGIN = "a0hindsight"


def import_settings(*, dry_run: bool) -> dict[str, Any]:
    """Every file is read before any is written, so a damaged one changes nothing."""
    host = a0.plugins()
    found = host.find_plugin_assets("config.json", plugin_name=OLDER_PLUGIN)
    if not found:
        raise PlainError(f"{OLDER_PLUGIN} is not installed, or has no saved settings")
    plans, report = [], []
    for file in found:
        project, profile = file["project_name"], file["agent_profile"]
        translation = translate(_read(file["path"]))
        # A file replaces those above it, so a new one starts from the one that applies now.
        ours = host.find_plugin_asset(a0.NAME, "config.json", project_name=project, agent_profile=profile)
        saved = _read(ours["path"]) if ours else host.get_plugin_config(a0.NAME) or {}
        plans.append((project, profile, saved | {"hindsight_enabled": True} | translation.values))
        imported = sorted(translation.values)
        report.append(
            {"project": project, "profile": profile, "imported": imported, "skipped": translation.skipped}
        )
    if dry_run:
        return {"message": "Nothing was changed.", "scopes": report}
    for project, profile, settings in plans:
        host.save_plugin_config(a0.NAME, project, profile, settings)
    return {"message": f"Imported. Switch {OLDER_PLUGIN} off to change over.", "scopes": report}


def _read(path: str) -> dict[str, Any]:
    try:
        saved = json.loads(Path(path).read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise PlainError(f"{path} cannot be read: {error}") from None
    if not isinstance(saved, dict):
        raise PlainError(f"{path} must hold one JSON object")
    return saved
