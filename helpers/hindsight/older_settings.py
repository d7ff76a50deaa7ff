"""Translates the settings of the plugin a0hindsight into ours."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from ..core.declaration import Setting
from ..core.features import SETTINGS

_RENAMED = {"recall_mode": "recall_method", "recall_timeout_seconds": "recall_http_timeout_seconds"}


@dataclass
class Translation:
    values: dict[str, object] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why, by their key. Holds no value, since one may be a secret."""


def translate(theirs: Mapping[str, object]) -> Translation:
    result = Translation()
    for key, value in theirs.items():
        if value is None or _RENAMED.get(key) in theirs:
            continue
        setting = SETTINGS.get(f"hindsight_{_RENAMED.get(key, key)}")
        if key == "reflect_enabled":
            setting = Setting("hindsight_disabled_tools", True, "")
        if setting is None:
            result.skipped[key] = "no such setting here"
            continue
        try:
            value = setting.parse(value)
        except ValueError:
            result.skipped[key] = f"must be {setting.expected}"
            continue
        if key == "reflect_enabled":
            value = [] if value else ["hindsight_reflect"]
        result.values[setting.key] = value
    return result
