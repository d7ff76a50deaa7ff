from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class Handoff(Extension):
    def execute(self, data: dict[str, Any], **kwargs: Any) -> None:
        entry.call("chat_closing", *data["args"], **data["kwargs"])
