from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class PlainErrors(Extension):
    def execute(self, data: dict[str, Any], **kwargs: Any) -> None:
        entry.dispatch("exception", self.agent, data=data)
