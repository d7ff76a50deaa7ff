"""HTTP to a host, as a browser or as plain curl."""

import httpx

PLUGIN_ROUTES = "/api/plugins/memory_hardening/"


class Client:
    """A path without a leading slash names one of the plugin's routes."""

    def __init__(self, url):
        # Plain HTTP only; `verify` would load the certificate store for nothing.
        self.http = httpx.Client(
            base_url=url,
            timeout=200,
            trust_env=False,
            verify=False,
            limits=httpx.Limits(max_keepalive_connections=0),
        )

    def log_in(self, user, password):
        self.http.post("/login", data={"username": user, "password": password})

    def fetch_csrf_token(self):
        self.http.headers["Origin"] = str(self.http.base_url).rstrip("/")
        self.http.headers["X-CSRF-Token"] = self.get("/api/csrf_token").json()["token"]

    def get(self, path, **options):
        return self.http.get(_route(path), **options)

    def post(self, path, json=None, **options):
        return self.http.post(_route(path), json={} if json is None else json, **options)


def _route(path):
    return path if path.startswith("/") else PLUGIN_ROUTES + path
