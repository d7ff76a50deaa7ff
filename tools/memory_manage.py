from typing import Any

from helpers.tool import Response, Tool
from usr.plugins.memory_hardening.helpers.host import entry


class MemoryManage(Tool):
    async def execute(self, **arguments: Any) -> Any:
        response = Response(message="This tool is unavailable. Go on without it.", break_loop=False)
        if running := entry.dispatch("manage_tool", self.agent, arguments=arguments, response=response):
            await running
        return response
