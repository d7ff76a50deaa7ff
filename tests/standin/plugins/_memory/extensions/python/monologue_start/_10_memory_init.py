from plugins._memory.helpers import memory

from helpers.extension import Extension


class MemoryInit(Extension):
    async def execute(self, **kwargs):
        await memory.Memory.get(self.agent)
