import asyncio

from helpers.extension import Extension


class OutlastRecall(Extension):
    """Holds the step until the recall has ended, as any slow extension before the wait might."""

    async def execute(self, **kwargs):
        await asyncio.wait([self.agent.get_data("_recall_memories_task")])
