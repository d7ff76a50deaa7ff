from helpers.tool import Response, Tool


class CarryOn(Tool):
    async def execute(self, **kwargs):
        return Response(message="Carry on.", break_loop=False)
