"""The bank scope `repo`, in the order of Hindsight's coding-agents package, and overrides for any bank."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...core.declaration import switch
from ...core.features import SETTINGS
from ...core.features.project_memory import LOCAL_SERVER, SHARED_BANKS
from ...core.settings import Settings
from ..banks import is_older_bank_of, named_target
from ..workspace import BankChoice, Workspace
from .layout import Repository, find_repository, working_directory

HARNESS = "agent-zero"
_DISABLED = switch("disabled", False)
_FIXED = {
    *(setting.key for feature in (SHARED_BANKS, LOCAL_SERVER) for setting in feature.all_settings),
    *(f"hindsight_{key}" for key in ("base_url", "api_key", "bank_scope", "bank_id", "bank_id_prefix")),
    "hindsight_outbox_max_mb",
}


def with_shared_bank(workspace: Workspace) -> Workspace:
    """`workspace` with the bank and the settings that the scope `repo` and the overrides give it."""
    settings = workspace.settings
    if settings.hindsight_bank_scope == "repo":
        workspace = replace(workspace, choice=_by_folder(workspace))
    if not (overrides := settings.hindsight_bank_overrides):
        return workspace
    target, prefix = named_target(workspace), settings.hindsight_bank_id_prefix
    # A project that has adopted an a0hindsight bank is known to its user by that bank's name.
    adopted = [b for b in overrides if target.provisional and is_older_bank_of(b, target.project, prefix)]
    override = next(filter(None, map(overrides.get, [target.bank, *adopted])), None)
    return _overridden(workspace, override) if override else workspace


def override_complaints(settings: Settings) -> list[str]:
    """Of every bank's override, in use or not."""
    overridden = (
        _overridden(Workspace(settings), each) for each in settings.hindsight_bank_overrides.values()
    )
    return [complaint for workspace in overridden for complaint in workspace.choice.complaints]


def rule_of(workspace: Workspace) -> str:
    return workspace.choice.rule or f"the scope {workspace.settings.hindsight_bank_scope}"


def _by_folder(workspace: Workspace) -> BankChoice:
    settings, directory = workspace.settings, working_directory(workspace)
    repository = find_repository(directory, workspace.host_root)
    if directory and (prefix := _longest_prefix(settings.hindsight_path_banks, directory, repository)):
        return BankChoice(settings.hindsight_path_banks[prefix].strip(), f"path_banks ({prefix})")
    if settings.hindsight_bank_id:
        return BankChoice(settings.hindsight_bank_id, "bank_id")
    folder = (directory and directory.name) or "unknown"
    values = {
        "gitProject": repository.name if repository else folder,
        "project": folder,
        "harness": HARNESS,
        "channel": os.environ.get("HINDSIGHT_CHANNEL_ID") or "default",
        "user": os.environ.get("HINDSIGHT_USER_ID") or "anonymous",
    }
    template = settings.hindsight_bank_template or SETTINGS["hindsight_bank_template"].default
    complaints = tuple(
        f"hindsight_bank_template has no placeholder {{{name}}}; it knows {', '.join(values)}."
        for name in re.findall(r"\{(\w+)\}", template)
        if name not in values
    )
    bank = re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], "unknown"), template)
    return BankChoice(bank, f"bank_template ({template})", complaints)


def _longest_prefix(banks: Mapping[str, str], directory: Path, repository: Repository | None) -> str | None:
    """A linked worktree that has no entry of its own takes the main worktree's."""
    folders = {typed: Path(os.path.expanduser(typed.strip())) for typed in banks}  # noqa: PTH111
    known = {typed: path.resolve() for typed, path in folders.items() if path.is_absolute() and banks[typed]}
    for place in (directory.resolve(), *([repository.main] if repository else [])):
        if fitting := [typed for typed, path in known.items() if place.is_relative_to(path)]:
            return max(fitting, key=lambda typed: len(known[typed].parts))
    return None


def _overridden(workspace: Workspace, override: Mapping[str, Any]) -> Workspace:
    values, bank, rule = dict(vars(workspace.settings)), workspace.choice.bank, rule_of(workspace)
    complaints, disabled = list(workspace.choice.complaints), False
    for name, value in override.items():
        key = f"hindsight_{name.removeprefix('hindsight_')}"
        setting = _DISABLED if name == "disabled" else None if key in _FIXED else SETTINGS.get(key)
        try:
            if name == "bank" and isinstance(value, str) and value.strip():
                bank, rule = value.strip(), f"{rule}, renamed by bank_overrides"
            elif setting is _DISABLED:
                disabled = True  # Also when the value cannot be read: the user meant to keep something out.
                disabled = setting.parse(value)
            elif setting:
                values[key] = setting.parse(value)
            else:
                complaints.append(f"hindsight_bank_overrides cannot set {name[:60]} that way.")
        except ValueError:
            complaints.append(f"In hindsight_bank_overrides, {name} must be {setting and setting.expected}.")
    if disabled:
        values["hindsight_memory_mode"], rule = "off", f"{rule}, disabled by bank_overrides"
    return replace(workspace, settings=Settings(**values), choice=BankChoice(bank, rule, tuple(complaints)))
