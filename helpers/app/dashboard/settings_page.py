"""What the host's settings page is shown, what it refuses, and what its Save writes."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...core.address import Address
from ...core.layers import GLOBAL, Scope, is_full, merged, nearest_first, read_file, read_or_defaults, thinned
from ...core.outcomes import PlainError
from ...core.refusals import refusals
from ...core.settings import MASK, resolve
from ...hindsight.project.shared_banks import override_complaints
from ...host import a0
from ...host.config import files_of, inherited_by, own_values, project_folders, saved_files, saved_for
from . import keys

ADDRESS, KEY = "hindsight_base_url", "hindsight_api_key"


def show(data: dict[str, Any]) -> None:
    """Rework the host's answer to `get_config`, which is the nearest file as it is."""
    request = data["args"][-1]
    if request.get("plugin_name") != a0.NAME:
        return
    answer = data["result"] if isinstance(data["result"], dict) else {}
    if not (answer or isinstance(data["exception"], ValueError)):
        return
    scope = (request.get("project_name") or "", request.get("agent_profile") or "")
    try:
        if files := files_of(scope):
            read_file(next(iter(files.values())))  # The host also fails on a sound file that has a BOM.
    except ValueError as error:
        advice = "Mend it, or Save to replace it with these values."
        result = {"ok": False, "error": f"The settings file cannot be read ({error}). {advice}"}
    else:
        result = {**answer, "ok": True, "data": _shown(saved_for(scope))}
    data.update(exception=None, result=result)


def form(scope: Scope) -> dict[str, Any]:
    """What the page edits, which in a project or profile is that scope's own values alone."""
    heirs = {"keyed_heirs": _keyed_heirs(scope)}
    if scope == GLOBAL:
        return {"own": _shown(saved_for(scope)), "inherited": {}, "full": True, **heirs}
    own = own_values(scope)
    shown = {key: value for key, value in _shown(own).items() if key in own}
    return {"own": shown, "inherited": _shown(inherited_by(scope)), "full": is_full(own), **heirs}


def to_save(settings: dict[str, Any], scope: Scope) -> dict[str, Any]:
    """Every value, sent for a project or profile, is thinned, unless its file is a full copy already."""
    own = own_values(scope)
    if scope != GLOBAL and is_full(settings) and not is_full(own):
        settings = thinned(settings, _shown(inherited_by(scope)), keep=own)
    # From its own file only: a project's folder is often a git repository, and gets no global credential.
    settings = keys.without_masks(settings, saved_for(scope) if scope == GLOBAL else own)
    with suppress(PlainError):  # The key stays in the file, and the next sweep says why.
        settings = keys.moved_out(settings, scope[0])
    return settings


def invalid(values: Mapping[str, Any]) -> dict[str, str]:
    """By key, why Save refuses a value."""
    complaints = override_complaints(resolve(values)[0])
    overrides = {"hindsight_bank_overrides": " ".join(complaints)} if complaints else {}
    return overrides | refusals(values) | _misplaced_keys(values)


def _keyed_heirs(scope: Scope) -> list[str]:
    """The scopes that take their Hindsight address from `scope`, and have a key of their own."""
    saved = {each: read_or_defaults(path) for each, path in saved_files().items()}
    profiles = sorted({"", scope[1], *(profile for _, profile in saved)})
    heirs: list[Scope] = []
    for project in ("", *project_folders()):
        has_secret = project != scope[0] and keys.sources(project)[KEY] == "project"
        for profile in profiles:
            if scope not in (line := nearest_first(project, profile)) or (project, "") in heirs:
                continue
            own = merged(saved.get(each, {}) for each in line[: line.index(scope)])
            if not (ADDRESS in own or is_full(own)) and (own.get(KEY) or has_secret):
                heirs.append((project, profile))
    return [" with ".join(filter(None, (p and f"project {p}", a and f"profile {a}"))) for p, a in heirs]


def _shown(saved: Mapping[str, Any]) -> dict[str, Any]:
    """Typed, over the defaults, and masked. An invalid value stays as it is, so that its owner mends it."""
    refused = {key: saved[key] for key in refusals(saved)}
    return keys.masked({**saved, **vars(resolve(saved)[0]), **refused})


def _misplaced_keys(values: Mapping[str, Any]) -> dict[str, str]:
    """The plain settings that hold a credential, which would be saved as it is."""
    address, overrides = (str(values.get(f"hindsight_{key}")) for key in ("base_url", "bank_overrides"))
    typed = Address.of(address)
    misplaced = {
        "hindsight_base_url": typed != typed.hidden(MASK),
        "hindsight_bank_overrides": re.search(r"api_?key['\"]\s*:", overrides),
    }
    advice = "Must not hold a key or password. Type it in the API key field of the Hindsight card."
    return {key: advice for key, found in misplaced.items() if found}
