from typing import Any

from helpers.api import ApiHandler
from usr.plugins.memory_hardening.helpers.host import entry


class Stats(ApiHandler):
    @classmethod
    def get_methods(cls) -> list[str]:
        return ["GET", "POST"]

    @classmethod
    def requires_auth(cls) -> bool:
        """The host's check knows no Bearer token, so the route makes its own. This also turns CSRF off."""
        return False

    async def process(self, input: Any, request: Any) -> Any:
        return entry.plugin().routes.stats(request)
