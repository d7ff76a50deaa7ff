from helpers.tool import Response, Tool


class Answer(Tool):
    async def execute(self, text, **kwargs):
        return Response(text, break_loop=True)

    async def after_execution(self, response, **kwargs):
        self.log.update(type="response", content=response.message)
