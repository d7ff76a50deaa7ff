"""Recall as one `_memory` release is reported to have it: it calls a method that is not there."""

import asyncio

from helpers import plugins
from helpers.extension import Extension

DATA_NAME_TASK = "_recall_memories_task"
DATA_NAME_ITER = "_recall_memories_iter"


class RecallMemories(Extension):
    async def execute(self, loop_data, **kwargs):
        config = plugins.get_plugin_config("_memory", self.agent)
        task = None
        if config["memory_recall_enabled"] and loop_data.iteration % config["memory_recall_interval"] == 0:
            line = self.agent.context.log.log(type="util", heading="Searching memories...")
            task = asyncio.create_task(self._safe_recall(loop_data=loop_data, log_item=line, **kwargs))
        self.agent.set_data(DATA_NAME_TASK, task)
        self.agent.set_data(DATA_NAME_ITER, loop_data.iteration)

    async def _safe_recall(self, **kwargs):
        try:
            await self.search_memories(**kwargs)
        except Exception as error:
            self.agent.context.log.log(type="warning", heading="Recall failed", content=repr(error))
