from agent import AgentContext, UserMessage

from helpers.api import ApiHandler


class Message(ApiHandler):
    async def process(self, input, request):
        context = AgentContext.use(input["context"])
        context.log.log(type="user", content=input["text"])
        return {"message": context.communicate(UserMessage(input["text"])).result_sync()}
