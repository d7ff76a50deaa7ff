"""Saved values merged over the declared defaults. No saved value can make this raise."""

import re
from collections.abc import Mapping
from copy import deepcopy
from types import SimpleNamespace
from typing import Any

from .address import hide_credentials
from .features import SETTINGS
from .redaction import REDACTED, redact_data

MASK = "********"
PLACEHOLDER = re.compile(r"§§secret\((\w+)\)")
"""How a setting names one of the host's secrets."""


class Settings(SimpleNamespace):
    """Every declared key as an attribute, with a valid value."""

    __slots__ = ("_public", "scope")  # Slots, so that they are not among the settings.
    scope: tuple[str, str]
    """The project and profile that they were read for."""

    def public(self) -> dict[str, Any]:
        """Keys can also hide in a URL or in a bank's overrides. Kept, because `stats` asks at every call."""
        if not hasattr(self, "_public"):
            shown, _ = redact_data(hide_credentials(vars(self), REDACTED))
            self._public = {
                key: MASK if value and SETTINGS[key].secret else value for key, value in shown.items()
            }
        return dict(self._public)


def resolve(saved: Mapping[str, object], scope: tuple[str, str] = ("", "")) -> tuple[Settings, list[str]]:
    """The effective settings, and a complaint for each value that fell back to its default."""
    values = {key: deepcopy(setting.default) for key, setting in SETTINGS.items()}
    complaints = []
    for key, value in saved.items():
        setting = SETTINGS.get(key)
        if setting is None or is_emptied(value, setting.value_type):
            continue
        try:
            values[key] = setting.parse(value)
        except ValueError:
            shown = MASK if setting.secret else repr(redact_data(value)[0])[:60]
            complaints.append(f"{key} is {shown} but must be {setting.expected}; using {setting.default!r}.")
    settings = Settings(**values)
    settings.scope = scope
    return settings, complaints


def is_emptied(value: object, value_type: Any) -> bool:
    """The settings page saves a cleared number or switch as null or as an empty string."""
    blank = isinstance(value, str) and not value.strip()
    return value is None or (blank and value_type in (bool, int, float))
