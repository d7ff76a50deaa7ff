"""A mixin for every route that changes state or shows memory text."""

from typing import Any

from . import a0


class PostOnly:
    """The host checks a route's methods only until it has cached the handler, and takes a cookie for CSRF."""

    async def handle_request(self, request: Any) -> Any:
        if request.method != "POST":
            return a0.module("flask").Response("Use POST.", status=405, headers={"Allow": "POST"})
        return await super().handle_request(request)  # type: ignore[misc]
