from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class GuardTool(Extension):
    def execute(self, tool_name: str = "", **kwargs: Any) -> None:
        entry.dispatch("memory_tool", self.agent, tool_name=tool_name)
        entry.dispatch("tool", self.agent)
