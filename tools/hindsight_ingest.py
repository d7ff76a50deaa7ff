from typing import Any

from helpers.tool import Response, Tool
from usr.plugins.memory_hardening.helpers.host import entry


class HindsightIngest(Tool):
    async def execute(self, **arguments: Any) -> Any:
        answer = entry.call("project_memory.run_tool", self.agent, "hindsight_ingest", arguments)
        message = await answer if answer else "This tool is unavailable. Go on without it."
        return Response(message=message, break_loop=False)
