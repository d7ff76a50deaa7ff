from typing import Any

from helpers.tool import Response, Tool
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightPages(Tool):
    async def execute(self, **arguments: Any) -> Any:
        message = await entry.plugin().project_memory.run_tool(self.agent, "hindsight_pages", arguments)
        return Response(message=message, break_loop=False)
