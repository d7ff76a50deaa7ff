from agent import AgentContext

from helpers.api import ApiHandler


class Reset(ApiHandler):
    async def process(self, input, request):
        AgentContext.use(input["context"]).reset()
        return {}
