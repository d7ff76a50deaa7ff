"""The declarations, as the dashboard draws them. A new feature gets its card from here."""

from typing import Any, get_origin

from ..core.declaration import Feature, Setting
from ..core.features import FEATURES, guards, patches, store

GROUPS = ("General", "Recall", "Memorize", "Storage", "Hot patches", "Hindsight", "Monitoring")
_GROUP_OF = {
    **{feature.id: "Recall" for feature in guards.FEATURES},
    **{feature.id: "Storage" for feature in store.FEATURES},
    **{feature.id: "Hot patches" for feature in patches.FEATURES},
    **dict.fromkeys(("coroutine_guard", "recall_patch"), "Hot patches"),
    **dict.fromkeys(("health_probe", "telemetry"), "Monitoring"),
    "hybrid_recall": "Recall",
    "reranker": "Recall",
    "history_clamp": "Memorize",
    "pins": "Recall",
    "backup": "Storage",
    "master": "General",
}
_CONTROLS = {bool: "switch", int: "number", float: "number", list: "list", dict: "mapping"}
LONGEST_LINE = 80


def catalog() -> list[dict[str, Any]]:
    return [
        {"title": group, "features": [_card(feature) for feature in FEATURES if _group(feature) == group]}
        for group in GROUPS
    ]


def _group(feature: Feature) -> str:
    by_name = next((group for group in GROUPS if feature.id.startswith(group.lower())), None)
    return by_name or _GROUP_OF.get(feature.id, "Monitoring")


def _card(feature: Feature) -> dict[str, Any]:
    return {
        "id": feature.id,
        "title": feature.title,
        "purpose": feature.purpose.replace("`", ""),
        "process_wide": feature.process_wide,
        "switch": feature.switch and _field(feature.switch),
        "settings": [*map(_field, feature.settings)],
    }


def _field(setting: Setting) -> dict[str, Any]:
    return {
        "key": setting.key,
        "default": setting.default,
        "help": setting.help.replace("`", ""),
        "expected": setting.expected,
        "choices": setting.choices,
        "control": _control(setting),
        "secret": setting.secret,
    }


def _control(setting: Setting) -> str:
    if setting.secret and setting.value_type is str:
        return "secret"
    if setting.choices:
        return "choice"
    text = "prose" if len(str(setting.default)) > LONGEST_LINE else "text"
    return _CONTROLS.get(get_origin(setting.value_type) or setting.value_type, text)
