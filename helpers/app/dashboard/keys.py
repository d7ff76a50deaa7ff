"""Keys go from the settings page to the host's secrets store, and never back to the browser.

A secret setting is one key or a mapping of variables. A typed key is stored under the setting's name in
capitals; a variable's, or one found in a file, is replaced by its placeholder. A credential inside an address
is masked too, and stays where it is.
"""

import re
import shutil
from collections.abc import Mapping
from itertools import count
from os import environ
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import RLock
from typing import Any

from ...core.address import Address, change_addresses, hide_credentials
from ...core.features import SETTINGS
from ...core.outcomes import PlainError
from ...core.redaction import redact
from ...core.settings import MASK, PLACEHOLDER
from ...host import a0
from ...host.config import stored_secrets
from ...host.secrets import reread_secrets

SECRET_KEYS = [key for key, setting in SETTINGS.items() if setting.secret]
LONGEST = 4096
_KEY_NAME = re.compile(r"(?:key|token|secret|password)$", re.IGNORECASE)
_writing = RLock()

Value = str | dict[str, str]


def masked(settings: dict[str, Any]) -> dict[str, Any]:
    hidden = {key: _masked(settings[key]) for key in SECRET_KEYS if key in settings}
    return hide_credentials(settings | hidden, MASK)


def without_masks(settings: dict[str, Any], saved: dict[str, Any]) -> dict[str, Any]:
    """What comes back masked keeps its value in `saved`."""
    returned = [key for key in SECRET_KEYS if MASK in str(settings.get(key))]
    restored = {key: _unmasked(settings[key], saved.get(key, SETTINGS[key].default)) for key in returned}
    return change_addresses(settings | restored, saved, _unmasked_address)


def moved_out(settings: dict[str, Any], project: str) -> dict[str, Any]:
    """Blocks. `settings` with a placeholder for each key, which is now in the secrets."""
    moved = dict(settings)
    for key in SECRET_KEYS:
        value = settings.get(key)
        if type(value) is not type(SETTINGS[key].default):
            continue
        if isinstance(value, dict):
            found = {
                name: text for name, text in value.items() if isinstance(text, str) and _is_key(name, text)
            }
            moved[key] = value | {name: _keep(f"{key}_{name}", found[name], project) for name in found}
        elif isinstance(value, str) and value.strip() and not PLACEHOLDER.search(value):
            moved[key] = _keep(key, value.strip(), project)
    return moved


def sources(project: str) -> dict[str, str]:
    """By setting, where its key is found when the settings hold none."""
    own = _exists(project) and a0.module("helpers.secrets").get_project_secrets_manager(project, False)
    places: dict[str, Mapping[str, str]]
    places = {
        "environment": environ,
        "project": own.load_secrets() if own else {},
        "global": stored_secrets(),
    }
    return {key: next((name for name in places if places[name].get(key.upper())), "") for key in SECRET_KEYS}


def put_away(key: str, value: Value, project: str) -> Value:
    """Blocks. Returns what the settings hold in its place. An empty key is removed from the store."""
    if key not in SECRET_KEYS or type(value) is not type(SETTINGS[key].default):
        raise PlainError(f"Send one of {', '.join(SECRET_KEYS)}, with a value of its type.")
    if isinstance(value, str):
        _store({key.upper(): value.strip()}, project)
        return ""
    typed = [name for name, text in value.items() if text != MASK and _is_key(name, text)]
    secrets = {name: _secret_name(f"{key}_{name}") for name in typed}
    _store({secret: value[name] for name, secret in secrets.items()}, project)
    return value | {name: f"§§secret({secret})" for name, secret in secrets.items()}


def _keep(name: str, text: str, project: str) -> str:
    """Under a name of its own, so that it replaces no secret and no scope gets another key than before."""
    with _writing:
        reread_secrets()
        taken, stem = stored_secrets(project), _secret_name(f"{name}_project" if project else name)
        free = next(f"{stem}_{n}" for n in count(1) if taken.get(f"{stem}_{n}", text) == text)
        _store({free: text}, project)
        if stored_secrets(project).get(free) != text:
            raise PlainError("Agent Zero does not read the key back from its secrets.")
    return f"§§secret({free})"


def _secret_name(words: str) -> str:
    return re.sub(r"[^A-Z0-9]", "_", words.upper())


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {name: MASK if _is_key(name, str(text)) else text for name, text in value.items()}
    return MASK if value and not PLACEHOLDER.fullmatch(str(value)) else value


def _is_key(name: str, text: str) -> bool:
    """The host masks a secret's value wherever it occurs, so a variable such as `openai` must stay out."""
    return bool(text and not PLACEHOLDER.search(text) and (_KEY_NAME.search(name) or redact(text).found))


def _unmasked(value: Any, saved: Any) -> Any:
    if isinstance(value, dict) and isinstance(saved, dict):
        return {name: _unmasked(text, saved.get(name, "")) for name, text in value.items()}
    return saved if value == MASK else value


def _unmasked_address(typed: Address, saved: Address) -> Address:
    return Address(*map(_unmasked, typed, saved))


def _store(secrets: Mapping[str, str], project: str) -> None:
    for text in secrets.values():
        # The host writes secrets back between double quotes, without escaping.
        if not (text.isascii() and text.isprintable()) or set(text) & set("\"'\\") or len(text) > LONGEST:
            raise PlainError(f"A key is at most {LONGEST:,} ASCII characters, without quotes or backslashes.")
    if project and not _exists(project):
        raise PlainError(f"There is no project {project!r:.100}.")
    folder = Path(a0.module("helpers.projects").get_project_meta(project)) if project else a0.root() / "usr"
    path, dotenv = (folder / "secrets.env").resolve(), a0.module("dotenv")
    try:
        # dotenv moves its result in from /tmp, which across volumes truncates the file first.
        with _writing, TemporaryDirectory(dir=path.parent) as aside:
            draft = Path(aside, path.name)
            if path.exists():
                shutil.copy2(path, draft)
            draft.touch(mode=0o600)
            for name, text in secrets.items():
                if text:
                    dotenv.set_key(draft, name, text)
                else:
                    dotenv.unset_key(draft, name)
            draft.replace(path)
    except (OSError, UnicodeError) as error:
        raise PlainError(f"The key was not stored: {type(error).__name__} on {path}.") from None
    reread_secrets()


def _exists(project: str) -> bool:
    """A name is looked up, never joined to a path."""
    parent = Path(a0.module("helpers.projects").get_projects_parent_folder())
    return project in {folder.name for folder in parent.glob("*/")}
