"""What Agent Zero calls to read or save the plugin's settings, and to install, update or remove it."""

from functools import cache
from pathlib import Path
from typing import Any

import yaml

from usr.plugins.memory_hardening.helpers.host import entry


@cache
def _defaults() -> dict[str, Any]:
    """Not from the plugin, which reads its own settings through this file while it is being built."""
    return dict(yaml.safe_load(Path(__file__).with_name("default_config.yaml").read_bytes()))


def get_plugin_config(
    default: Any = None, project_name: str | None = None, agent_profile: str | None = None, **kwargs: Any
) -> dict[str, Any]:
    """The host lets the nearest file replace all others. Its callers get them merged over the defaults."""
    if project_name or agent_profile:
        default = entry.call("dashboard.settings_of", project_name or "", agent_profile or "") or default
    return _defaults() | (default if isinstance(default, dict) else {})


def save_plugin_config(
    settings: dict[str, Any], project_name: str = "", agent_profile: str = "", **kwargs: Any
) -> dict[str, Any]:
    """Masks get their values back, keys go to the secrets, and a project or profile keeps what differs."""
    return dict(entry.plugin().dashboard.settings_saving(settings, project_name, agent_profile))


def install(**kwargs: Any) -> None:
    """Also after each update from git."""
    plugin = entry.plugin()
    if not plugin.updates.restart_request():
        plugin.metrics.install_with_plugin()


def uninstall(**kwargs: Any) -> None:
    entry.call("uninstall")
