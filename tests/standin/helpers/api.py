import asyncio
import json
from pathlib import Path

from flask import Request, Response, redirect, request, session

from helpers import cache, errors, login, modules, plugins
from helpers.files import ROOT

__all__ = ["ApiHandler", "Input", "Output", "Request", "Response", "register_api_route", "session"]

Input = dict
Output = dict | Response


class ApiHandler:
    def __init__(self, app, thread_lock):
        self.app = app

    @classmethod
    def get_methods(cls):
        return ["POST"]

    @classmethod
    def requires_auth(cls):
        return True

    @classmethod
    def requires_csrf(cls):
        return cls.requires_auth()

    async def handle_request(self, request):
        body = request.get_json(silent=True)
        try:
            output = await self.process({} if body is None else body, request)
            if isinstance(output, Response):
                return output
            return Response(json.dumps(output), mimetype="application/json")
        except (Exception, asyncio.CancelledError) as error:
            return Response(errors.format_error(error), 500)


def _handler(path):
    """A plugin's routes answer whether it is on or off."""
    file = ROOT / "api" / f"{path}.py"
    if path.startswith("plugins/"):
        _, plugin, name = path.split("/", 2)
        file = Path(plugins.find_plugin_dir(plugin) or ROOT / plugin, "api", f"{name}.py")
    if not file.exists():
        return None
    return cache.remember("api_handlers(api)", path, lambda: modules.load_class(file, ApiHandler))


def _refusal(handler):
    if not handler:
        return Response("No such route", 404)
    if not vars(handler).get("method_checked") and request.method not in handler.get_methods():
        return Response("Method not allowed", 405)
    handler.method_checked = True  # The host skips the check for a handler that it has cached.
    if handler.requires_auth() and login.get_credentials_hash() not in (None, session.get("authentication")):
        return redirect("/login")
    if handler.requires_csrf() and request.headers.get("X-CSRF-Token", "") != session.get("csrf_token"):
        return Response("No valid CSRF token", 403)
    return None


def register_api_route(app):
    @app.route("/api/<path:path>", methods=["GET", "POST", "PUT", "DELETE"])
    def dispatch(path):
        handler = _handler(path)
        if refusal := _refusal(handler):
            return refusal
        return asyncio.run(handler(app, None).handle_request(request=request))
