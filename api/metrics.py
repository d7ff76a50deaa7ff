from typing import Any

from helpers.api import ApiHandler
from usr.plugins.memory_hardening.helpers.host import entry


class Metrics(ApiHandler):
    @classmethod
    def get_methods(cls) -> list[str]:
        return ["GET"]

    @classmethod
    def requires_auth(cls) -> bool:
        """As for `stats`, the route makes its own check."""
        return False

    async def process(self, input: Any, request: Any) -> Any:
        return entry.plugin().routes.metrics(request)
