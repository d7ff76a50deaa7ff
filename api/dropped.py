from typing import Any

from helpers.api import ApiHandler
from usr.plugins.memory_hardening.helpers.host import entry
from usr.plugins.memory_hardening.helpers.host.post_only import PostOnly


class Dropped(PostOnly, ApiHandler):
    async def process(self, input: Any, request: Any) -> Any:
        return await entry.plugin().answer_dropped(input)
