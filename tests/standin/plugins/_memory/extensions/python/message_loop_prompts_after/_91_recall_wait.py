from helpers import plugins
from helpers.extension import Extension


class RecallWait(Extension):
    async def execute(self, loop_data, **kwargs):
        task = self.agent.get_data("_recall_memories_task")
        if not task or task.done():
            return
        just_started = self.agent.get_data("_recall_memories_iter") == loop_data.iteration
        if just_started and plugins.get_plugin_config("_memory", self.agent)["memory_recall_delayed"]:
            loop_data.extras_temporary["memory_recall_delayed"] = self.agent.read_prompt(
                "memory.recall_delay_msg.md"
            )
        else:
            await task
