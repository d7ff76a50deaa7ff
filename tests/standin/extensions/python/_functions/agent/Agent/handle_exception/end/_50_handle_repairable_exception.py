from helpers.errors import RepairableException
from helpers.extension import Extension


class Repair(Extension):
    def execute(self, data, **kwargs):
        if isinstance(data["exception"], RepairableException):
            self.agent.hist_add_warning(str(data["exception"]))
            self.agent.context.log.log(type="warning", content=str(data["exception"]))
            data["exception"] = None
