import asyncio

from helpers.errors import HandledException, format_error
from helpers.extension import Extension

RETRY_DELAY_SECONDS = 3


class RetryOnce(Extension):
    async def execute(self, data, **kwargs):
        error, agent = data["exception"], self.agent
        if (
            not error
            or isinstance(error, HandledException)
            or agent.get_data("_retried") is agent.last_user_message
        ):
            return
        agent.set_data("_retried", agent.last_user_message)
        agent.context.log.log(
            type="warning", heading="Critical error occurred, retrying...", content=format_error(error)
        )
        await asyncio.sleep(RETRY_DELAY_SECONDS)
        agent.hist_add_warning(format_error(error))
        data["exception"] = None
