from plugins._memory.helpers.memory import Memory

from helpers.tool import Response, Tool


class MemoryForget(Tool):
    async def execute(self, query="", threshold=0.7, filter="", **kwargs):
        memory = await Memory.get(self.agent)
        gone = await memory.delete_documents_by_query(
            query=query, threshold=threshold, filter=filter, include_exact=True, cascade=True
        )
        return Response(
            self.agent.read_prompt("fw.memories_deleted.md", memory_count=len(gone)), break_loop=False
        )
