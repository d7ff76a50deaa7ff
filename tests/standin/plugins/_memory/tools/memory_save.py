from plugins._memory.helpers.memory import Memory

from helpers.tool import Response, Tool


class MemorySave(Tool):
    async def execute(self, text="", area="", **metadata):
        memory = await Memory.get(self.agent)
        saved = await memory.insert_text(text, {"area": area or "main", **metadata})
        return Response(self.agent.read_prompt("fw.memory_saved.md", memory_id=saved), break_loop=False)
