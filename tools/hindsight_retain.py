from typing import Any

from helpers.tool import Response, Tool
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightRetain(Tool):
    async def execute(self, **arguments: Any) -> Any:
        answer = entry.call("hindsight.run_tool", self.agent, "hindsight_retain", arguments)
        message = await answer if answer else "This tool is unavailable. Go on without it."
        return Response(message=message, break_loop=False)
