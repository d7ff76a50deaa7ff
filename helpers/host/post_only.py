"""A mixin for every route that changes state or shows memory text. Like `entry`, it outlives an update."""

from importlib import import_module
from typing import Any

from . import entry


class PostOnly:
    async def handle_request(self, request: Any) -> Any:
        flask = import_module("flask")
        # The host checks a route's methods only until it has cached the handler, and takes a cookie for CSRF.
        if request.method != "POST":
            return flask.Response("Use POST.", status=405, headers={"Allow": "POST"})
        # An updated page may send an option, such as a preview, that the running code would ignore.
        if restart := entry.call("updates.restart_request"):
            return flask.jsonify(ok=False, error=restart)
        return await super().handle_request(request)  # type: ignore[misc]
