from plugins._memory.helpers.memory import Memory

from helpers.tool import Response, Tool


class MemoryDelete(Tool):
    async def execute(self, ids="", **kwargs):
        memory = await Memory.get(self.agent)
        gone = await memory.delete_documents_by_ids(ids=ids.replace(",", " ").split(), cascade=True)
        return Response(
            self.agent.read_prompt("fw.memories_deleted.md", memory_count=len(gone)), break_loop=False
        )
