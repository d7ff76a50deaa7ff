from plugins._memory.helpers.memory import get_agent_memory_subdir

from helpers.extension import Extension


class RecallWait(Extension):
    """Waits for the newer recall, and moves what it found into the prompt."""

    async def execute(self, loop_data, **kwargs):
        task = self.agent.get_data("_recall_memories_task")
        if task and not task.done():
            await task
        if not (result := self.agent.get_data("_recall_memories_result")):
            return
        self.agent.set_data("_recall_memories_result", None)
        subdir, blocks = result
        if subdir == get_agent_memory_subdir(self.agent):
            for kind in ("memories", "solutions"):
                loop_data.extras_persistent.pop(kind, None)
            loop_data.extras_persistent.update(blocks)
