from typing import Any

from helpers.tool import Response, Tool
from usr.plugins.memory_hardening.helpers.host import entry


class MemoryManage(Tool):
    async def execute(self, **arguments: Any) -> Any:
        answer = entry.call("pins.run_tool", self.agent, arguments)
        message = await answer if answer else "This tool is unavailable. Go on without it."
        return Response(message=message, break_loop=False)
