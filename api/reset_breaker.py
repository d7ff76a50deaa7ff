from typing import Any

from helpers.api import ApiHandler
from usr.plugins.memory_hardening.helpers.host import routes


class ResetBreaker(ApiHandler):
    async def process(self, input: Any, request: Any) -> Any:
        return routes.reset_breaker(input)
