from dataclasses import dataclass


@dataclass
class Response:
    message: str
    break_loop: bool


class Tool:
    def __init__(self, agent, name, method, args, message, loop_data):
        self.agent = agent
        self.name = name
        self.method = method
        self.args = args
        self.message = message
        self.loop_data = loop_data

    async def before_execution(self, **kwargs):
        self.log = self.agent.context.log.log(
            type="tool", heading=f"Using tool '{self.name}'", kvps=self.args
        )

    async def after_execution(self, response, **kwargs):
        self.agent.hist_add_tool_result(self.name, response.message)
        self.log.update(content=response.message)
