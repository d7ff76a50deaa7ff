from collections.abc import Awaitable
from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightRetain(Extension):
    def execute(self, data: dict[str, Any], **kwargs: Any) -> Awaitable[None] | None:
        return entry.dispatch("turn_ended", self.agent, result=data.get("result"))
