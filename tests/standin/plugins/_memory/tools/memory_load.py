from plugins._memory.helpers.memory import Memory

from helpers.tool import Response, Tool


class MemoryLoad(Tool):
    async def execute(self, query="", threshold=0.7, limit=10, filter="", **kwargs):
        memory = await Memory.get(self.agent)
        docs = await memory.search_similarity_threshold(
            query=query, limit=int(limit), threshold=float(threshold), filter=filter
        )
        found = "\n\n".join(Memory.format_docs_plain(docs))
        return Response(
            found or self.agent.read_prompt("fw.memories_not_found.md", query=query), break_loop=False
        )
