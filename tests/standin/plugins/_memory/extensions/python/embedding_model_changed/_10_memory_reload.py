from helpers.extension import Extension
from plugins._memory.helpers.memory import reload


class MemoryReload(Extension):
    async def execute(self, **kwargs):
        reload()
