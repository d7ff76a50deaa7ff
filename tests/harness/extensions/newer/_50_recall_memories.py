"""Recall as later Agent Zero releases shape it: the search returns its blocks, and its task never fails."""

import asyncio

from plugins._memory.helpers.memory import Memory, get_agent_memory_subdir

from helpers import plugins
from helpers.extension import Extension

DATA_NAME_TASK = "_recall_memories_task"
DATA_NAME_ITER = "_recall_memories_iter"
SEARCH_TIMEOUT = 30
FILTERS = {"memories": "area != 'solutions'", "solutions": "area == 'solutions'"}


class RecallMemories(Extension):
    async def execute(self, loop_data, **kwargs):
        config = plugins.get_plugin_config("_memory", self.agent)
        if not config["memory_recall_enabled"] or loop_data.iteration % config["memory_recall_interval"]:
            return  # The slot keeps the last task.
        if earlier := self.agent.get_data(DATA_NAME_TASK):
            earlier.cancel()
        line = self.agent.context.log.log(type="util", heading="Searching memories...")
        search = self.search_and_cache(line, loop_data, get_agent_memory_subdir(self.agent))
        self.agent.set_data(DATA_NAME_TASK, asyncio.create_task(search))
        self.agent.set_data(DATA_NAME_ITER, loop_data.iteration)

    async def search_and_cache(self, log_item, loop_data, memory_subdir):
        search = self.search_memories(log_item=log_item, loop_data=loop_data, memory_subdir=memory_subdir)
        try:
            blocks = await asyncio.wait_for(search, SEARCH_TIMEOUT)
        except Exception:
            blocks = {}
        self.agent.set_data("_recall_memories_result", (memory_subdir, blocks))

    async def search_memories(self, log_item, loop_data, memory_subdir, **kwargs):
        threshold = plugins.get_plugin_config("_memory", self.agent)["memory_recall_similarity_threshold"]
        memory = await Memory.get_by_subdir(memory_subdir)
        blocks = {}
        for kind, areas in FILTERS.items():
            docs = await memory.search_similarity_threshold(
                query=loop_data.user_message.output_text(), limit=5, threshold=threshold, filter=areas
            )
            if docs:
                text = "\n\n".join(doc.page_content for doc in docs)
                blocks[kind] = self.agent.parse_prompt(f"agent.system.{kind}.md", **{kind: text})
        log_item.update(heading="Memories found" if blocks else "No memories or solutions found")
        return blocks
