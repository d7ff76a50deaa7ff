"""A loopback HTTP proxy that records every request and spoils the ones that a test names."""

import http.client
import json
import socket
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from .hindsight_server import QuietServer


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    def matches(self, pattern):
        """A pattern is the end of the path without its query, a piece of the body, or a predicate."""
        if callable(pattern):
            return pattern(self)
        if isinstance(pattern, bytes):
            return pattern in self.body
        return self.path.partition("?")[0].endswith(pattern)


@dataclass
class Rule:
    pattern: object
    times: float
    act: Callable


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.proxy.handle(Request(self.command, self.path, headers, body))
        if reply is None:
            self.connection.shutdown(socket.SHUT_RDWR)
            self.close_connection = True
            return
        status, headers, body = reply
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


class FaultProxy:
    """The newest matching rule wins. Without an upstream it is a scripted server."""

    def __init__(self, upstream=None):
        self.upstream = upstream
        self.requests = []
        self._rules = []
        self._lock = threading.Lock()
        self._healed = threading.Event()
        self._server = QuietServer(("127.0.0.1", 0), Handler)
        self._server.proxy = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.heal()
        self._server.shutdown()
        self._server.server_close()

    def seen(self, pattern=""):
        return [request for request in self.requests if request.matches(pattern)]

    def answer(self, pattern="", body=None, *, status=200, headers=None, times=None):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._add(pattern, times, lambda _: (status, headers or {}, content))

    def cut(self, pattern="", *, times=None):
        """Drop the connection before the server hears of the request."""
        self._add(pattern, times, lambda _: None)

    def lose_reply(self, pattern="", *, times=None):
        """Let the server do the work, then drop the connection."""
        self._add(pattern, times, lambda request: self._forward(request) and None)

    def hang(self, pattern="", *, seconds=None, times=None):
        """Hold the request for some seconds or until `heal`, then pass it on."""
        healed = self._healed

        def hold(request):
            healed.wait(seconds)
            return self._forward(request)

        self._add(pattern, times, hold)

    def heal(self):
        with self._lock:
            self._rules.clear()
            self._healed.set()
            self._healed = threading.Event()

    def handle(self, request):
        with self._lock:
            self.requests.append(request)
            rule = next((r for r in self._rules if r.times > 0 and request.matches(r.pattern)), None)
            if rule:
                rule.times -= 1
        return rule.act(request) if rule else self._forward(request)

    def _add(self, pattern, times, act):
        with self._lock:
            self._rules.insert(0, Rule(pattern, times or float("inf"), act))

    def _forward(self, request):
        if not self.upstream:
            return None
        try:
            with closing(http.client.HTTPConnection(urlsplit(self.upstream).netloc, timeout=60)) as link:
                link.request(request.method, request.path, request.body, request.headers)
                reply = link.getresponse()
                kept = ("content-type", "content-encoding", "retry-after", "location")
                return reply.status, {k: v for k, v in reply.getheaders() if k.lower() in kept}, reply.read()
        except (OSError, http.client.HTTPException):
            return None
