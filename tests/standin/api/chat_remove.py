from agent import AgentContext

from helpers.api import ApiHandler


class Remove(ApiHandler):
    async def process(self, input, request):
        AgentContext.use(input["context"]).reset()
        AgentContext.remove(input["context"])
        return {}
