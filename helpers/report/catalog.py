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
GOALS = {
    "Get started": {
        "hardening_enabled": "Protect the agent's memory",
        "agent_notice_enabled": "Tell the agent when its memory is down",
    },
    "Recall the right things": {
        "hybrid_recall_enabled": "Find memories by meaning and by words",
        "recall_budget_chars": "Room for recalled memories",
        "pins_budget_chars": "Room for pinned memories",
        "reranker_enabled": "Let a second model choose",
        "keyword_fallback_enabled": "Search by words while the model is down",
    },
    "Keep chats fast": {
        "recall_wait_guard_enabled": "Answer even when memory is slow",
        "recall_deadline_sec": "Seconds to wait for memories",
        "recall_required": "Stop rather than answer without them",
    },
    "Choose what is kept": {
        "secret_masking_enabled": "Keep passwords and keys out",
        "no_duplicates_enabled": "Keep each memory once",
        "safe_forget_enabled": "Ask before forgetting a lot",
        "forget_confirm_above": "Ask above this many memories",
    },
    "Never lose a memory": {
        "ledger_enabled": "Survive crashes, and undo changes",
        "history_retention_days": "Days in which you can undo",
        "backup_enabled": "Make backups",
        "backup_dir": "Folder for backups",
        "auto_recover_enabled": "Repair damaged files",
    },
    "Share memory between agents": {
        "hindsight_enabled": "Use a Hindsight memory server",
        "hindsight_base_url": "Address",
        "hindsight_api_key": "API key",
        "hindsight_local_enabled": "Run that server on this machine",
    },
}
"""What a newcomer is shown, with a plain label for each key. A feature's card goes with its keys."""
_LABELS = {key: label for labels in GOALS.values() for key, label in labels.items()}
_CONTROLS = {bool: "switch", int: "number", float: "number", list: "list", dict: "mapping"}
LONGEST_LINE = 80


def catalog() -> list[dict[str, Any]]:
    """Each feature once: under its goal, or else in a group that is `advanced`."""
    owners = {setting.key: feature for feature in FEATURES for setting in feature.all_settings}
    groups = {goal: {owners[key].id: owners[key] for key in keys} for goal, keys in GOALS.items()}
    placed = {owners[key].id for key in _LABELS}
    rest = [feature for feature in FEATURES if feature.id not in placed]
    groups |= {group: {each.id: each for each in rest if _group(each) == group} for group in GROUPS}
    return [
        {"title": title, "advanced": title not in GOALS, "features": [*map(_card, features.values())]}
        for title, features in groups.items()
        if features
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
        "label": _LABELS.get(setting.key, ""),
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
