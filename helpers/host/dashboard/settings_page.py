"""What the host's settings page reads and saves. It works on raw files, which may hold a key."""

import json
from collections.abc import Mapping
from contextlib import suppress
from os import environ
from pathlib import Path
from typing import Any

from ...core.features import SETTINGS
from ...core.outcomes import PlainError
from ...core.settings import MASK, resolve
from .. import a0

SECRET_KEYS = [key for key, setting in SETTINGS.items() if setting.secret]
LONGEST_SECRET = 4096


def show(data: dict[str, Any]) -> None:
    """Rework the answer to the page's `get_config`: defaults merged in, values typed, secrets masked."""
    if data["args"][-1].get("plugin_name") != a0.NAME:
        return
    result, error = data["result"], data["exception"]
    if isinstance(result, dict) and isinstance(result.get("data"), dict):
        result["data"] = _merged(result["data"])
    elif isinstance(error, ValueError) or isinstance(result, dict):
        cause = error or "it must hold one JSON object"
        message = (
            f"The settings file cannot be read ({cause}). Mend it, or Save to replace it with these values."
        )
        data.update(exception=None, result={"ok": False, "error": message})


def _merged(saved: Mapping[str, Any]) -> dict[str, Any]:
    """An invalid value stays as it is, so that its owner sees and mends it."""
    invalid = {key: saved[key] for key in complaints(saved) if key not in SECRET_KEYS}
    return {**saved, **resolve(saved)[0].public(), **invalid}


def complaints(values: Mapping[str, Any]) -> dict[str, str]:
    """By key, what each invalid value must be."""
    return {key: f"Must be {SETTINGS[key].expected}." for key in values if resolve({key: values[key]})[1]}


def without_masks(settings: dict[str, Any], project: str, profile: str) -> dict[str, Any]:
    """A secret that comes back masked keeps the value of the file that the page was shown."""
    masked = [key for key in SECRET_KEYS if settings.get(key) == MASK]
    if not masked:
        return settings
    found = a0.plugins().find_plugin_asset(
        a0.NAME, "config.json", project_name=project, agent_profile=profile
    )
    saved = json.loads(Path(found["path"]).read_bytes()) if found else a0.plugins().get_plugin_config(a0.NAME)
    return settings | {key: saved.get(key, "") for key in masked}


def secret_sources(project: str) -> dict[str, str]:
    """By key, where its value is found when the settings hold none. A secret is named as its key."""
    host, sources = a0.module("helpers.secrets"), dict.fromkeys(SECRET_KEYS, "")
    places: dict[str, Mapping[str, str]] = {"global": host.get_default_secrets_manager().load_secrets()}
    with suppress(PlainError):  # A project that has just been deleted has no secrets.
        if project and _secrets_file(project):
            places["project"] = host.get_project_secrets_manager(project, False).load_secrets()
    for place, values in (places | {"environment": environ}).items():
        sources |= {key: place for key in SECRET_KEYS if values.get(key.upper())}
    return sources


def store_secret(key: str, value: str, project: str) -> None:
    """An empty value removes it."""
    # The host writes secrets back between double quotes, without escaping.
    if (
        not (value.isascii() and value.isprintable())
        or set(value) & set("\"'\\")
        or len(value) > LONGEST_SECRET
    ):
        raise PlainError(
            f"A key is at most {LONGEST_SECRET:,} ASCII characters, without quotes or backslashes."
        )
    path, dotenv = _secrets_file(project), a0.module("dotenv")
    try:
        if value:
            dotenv.set_key(path, key.upper(), value)
        elif path.exists():
            dotenv.unset_key(path, key.upper())
    except (OSError, UnicodeError) as error:
        raise PlainError(
            f"{path.name} was not changed: {type(error).__name__} on reading or writing it."
        ) from None
    a0.module("helpers.secrets").SecretsManager._invalidate_all_caches()


def _secrets_file(project: str) -> Path:
    if not project:
        return a0.root() / "usr" / "secrets.env"
    projects = a0.module("helpers.projects")
    # A name is looked up, never joined to a path.
    if project not in {folder.name for folder in Path(projects.get_projects_parent_folder()).glob("*/")}:
        raise PlainError(f"There is no project {project!r:.100}.")
    return Path(projects.get_project_meta(project), "secrets.env")
