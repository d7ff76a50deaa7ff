from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightMessage(Extension):
    def execute(self, **kwargs: Any) -> None:
        entry.dispatch("turn_starting", self.agent)
