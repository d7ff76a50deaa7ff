from plugins._memory.helpers.memory import reload

from helpers.extension import Extension


class MemoryReload(Extension):
    async def execute(self, **kwargs):
        reload()
