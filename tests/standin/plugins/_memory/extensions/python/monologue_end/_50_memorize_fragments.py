from plugins._memory.helpers import memorizing

from helpers.extension import Extension


class MemorizeMemories(Extension):
    def execute(self, loop_data, **kwargs):
        memorizing.start(self, loop_data, "Memorizing new information...")

    async def memorize(self, loop_data, log_item, **kwargs):
        await memorizing.extract_and_store(
            self.agent, log_item, "memory.memories_sum.sys.md", "fragments", str
        )
