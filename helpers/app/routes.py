"""What the routes answer, and who may read the read-only ones. The host guards the rest."""

from collections.abc import Callable
from dataclasses import dataclass
from hmac import compare_digest
from json import dumps
from os import environ
from typing import Any

from ..core.outcomes import PlainError
from ..host import a0
from ..host.config import stored_secrets
from ..report.metrics_text import CONTENT_TYPE

TOKEN_NAME = "MEMORY_HARDENING_METRICS_TOKEN"


@dataclass
class Routes:
    read_stats: Callable[[], dict[str, Any]]
    scrape: Callable[[], bytes]
    reset: Callable[[str | None], bool]

    def stats(self, request: Any) -> Any:
        return self.read_stats() if _may_read(request) else _unauthorized()

    def metrics(self, request: Any) -> Any:
        if not _may_read(request):
            return _unauthorized()
        response = a0.module("flask").Response
        try:
            return response(self.scrape(), content_type=CONTENT_TYPE)
        except PlainError as error:
            return response(f"{error}\n", status=503, mimetype="text/plain")

    def reset_breaker(self, body: object) -> dict[str, Any]:
        scope = body.get("scope") if isinstance(body, dict) else body
        if not isinstance(scope, str | None):
            return {"ok": False, "error": 'Send {"scope": "<subdir>"}, or no scope to reset every breaker.'}
        if not self.reset(scope or None):
            return {"ok": False, "error": f"No breaker has the scope {scope!r:.100}. `stats` lists them."}
        return {
            "ok": True,
            "message": f"The breaker of {scope} is closed." if scope else "Every breaker is closed.",
        }


def _unauthorized() -> Any:
    body = dumps({"ok": False, "error": f"Log in, or send the Bearer token that is set as {TOKEN_NAME}."})
    headers = {"WWW-Authenticate": "Bearer"}
    return a0.module("flask").Response(body, status=401, mimetype="application/json", headers=headers)


def _may_read(request: Any) -> bool:
    token = environ.get(TOKEN_NAME) or stored_secrets().get(TOKEN_NAME)
    scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and _same(sent.strip(), token):
        return True
    session = a0.module("flask").session
    if login := a0.module("helpers.login").get_credentials_hash():
        return _same(session.get("authentication"), login)
    # With no login, the host's own page is told from a stranger by the session that it was given.
    return not token or _same(request.headers.get("X-CSRF-Token"), session.get("csrf_token"))


def _same(sent: str | None, expected: str | None) -> bool:
    return bool(sent and expected and compare_digest(sent.encode(), expected.encode()))
