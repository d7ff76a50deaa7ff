from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightRecall(Extension):
    def execute(self, **kwargs: Any) -> None:
        entry.dispatch("prompt_starting", self.agent)
