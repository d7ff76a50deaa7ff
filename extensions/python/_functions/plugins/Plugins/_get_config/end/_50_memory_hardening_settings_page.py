from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class SettingsPage(Extension):
    def execute(self, data: dict[str, Any], **kwargs: Any) -> None:
        entry.call("dashboard.settings_read", data)
