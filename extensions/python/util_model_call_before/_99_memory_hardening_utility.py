from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class GuardUtilityCall(Extension):
    def execute(self, call_data: dict[str, Any], **kwargs: Any) -> None:
        entry.dispatch("utility_call", self.agent, call_data=call_data)
