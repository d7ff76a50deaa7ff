from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightAnswer(Extension):
    def execute(self, response: Any, tool_name: str = "", **kwargs: Any) -> None:
        entry.dispatch("tool_finished", self.agent, tool=tool_name, response=response)
