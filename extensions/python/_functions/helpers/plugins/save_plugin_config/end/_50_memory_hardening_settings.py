from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class SettingsSaved(Extension):
    def execute(self, **kwargs: Any) -> None:
        entry.call("settings_saved")
