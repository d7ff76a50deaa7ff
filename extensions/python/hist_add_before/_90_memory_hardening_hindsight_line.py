from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightLine(Extension):
    def execute(self, content_data: dict[str, Any], ai: bool = False, **kwargs: Any) -> None:
        if not ai:
            entry.dispatch("history_added", self.agent, content=content_data.get("content"))
