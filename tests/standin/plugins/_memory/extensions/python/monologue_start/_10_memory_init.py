from helpers.extension import Extension
from plugins._memory.helpers import memory


class MemoryInit(Extension):
    async def execute(self, **kwargs):
        await memory.Memory.get(self.agent)
