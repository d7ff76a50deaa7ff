from helpers.errors import HandledException, format_error
from helpers.extension import Extension


class GiveUp(Extension):
    def execute(self, data, **kwargs):
        if (error := data["exception"]) and not isinstance(error, HandledException):
            self.agent.context.log.log(type="error", content=format_error(error))
            data["exception"] = HandledException(error)
