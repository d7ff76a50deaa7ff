"""What Agent Zero calls to read or save the plugin's settings, and to install, update or remove it."""

from typing import Any

from usr.plugins.memory_hardening.helpers.core.features import SETTINGS
from usr.plugins.memory_hardening.helpers.host import entry


def get_plugin_config(default: Any = None, **kwargs: Any) -> dict[str, Any]:
    """The host lets a saved file replace the defaults. Its callers get the two merged."""
    saved = default if isinstance(default, dict) else {}
    return {key: setting.default for key, setting in SETTINGS.items()} | saved


def save_plugin_config(
    settings: dict[str, Any], project_name: str = "", agent_profile: str = "", **kwargs: Any
) -> dict[str, Any]:
    """The settings page is shown keys masked, and sends the masks back."""
    return entry.plugin().dashboard.settings_saving(settings, project_name, agent_profile)


def install(**kwargs: Any) -> None:
    entry.plugin().metrics.install_with_plugin()


def uninstall(**kwargs: Any) -> None:
    entry.call("uninstall")
