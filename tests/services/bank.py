"""Looks into a bank of the test server, and fills it, without going through the plugin."""

from urllib.parse import quote
from uuid import uuid4

import httpx

from .hindsight_server import KEY


def unique(name="bank"):
    """Tests share one server."""
    return f"{name}{uuid4().hex[:10]}"


class Inspector(httpx.Client):
    def __init__(self, url):
        headers = {"Authorization": f"Bearer {KEY}"}
        plain = {"trust_env": False, "verify": False}  # It speaks no TLS, and certificates are slow to load.
        super().__init__(base_url=f"{url}/v1/default", headers=headers, timeout=60, **plain)

    def ask(self, method, bank, path, **options):
        reply = self.request(method, f"/banks/{quote(bank, safe='')}/{path}", **options)
        return None if reply.status_code == 404 else reply.raise_for_status().json()

    def banks(self, containing):
        listed = self.get("/banks", params={"q": containing}).json()["banks"]  # 0.9 ignores `q`.
        return sorted(bank["bank_id"] for bank in listed if containing in bank["bank_id"])

    def configure(self, bank, **updates):
        self.ask("PATCH", bank, "config", json={"updates": updates})

    def overrides(self, bank):
        return self.ask("GET", bank, "config")["overrides"]

    def seed(self, bank, *facts, **fields):
        """In the mode `chunks`, each text becomes exactly one memory."""
        self.configure(bank, retain_extraction_mode="chunks", enable_observations=False)
        self.ask("POST", bank, "memories", json={"items": [{"content": fact, **fields} for fact in facts]})

    def documents(self, bank):
        listed = self.ask("GET", bank, "documents", params={"limit": 1000}) or {"items": []}
        return [self.ask("GET", bank, f"documents/{document['id']}") for document in listed["items"]]

    def texts(self, bank):
        return sorted(document["original_text"] for document in self.documents(bank))

    def memories(self, bank):
        listed = self.ask("GET", bank, "memories/list", params={"limit": 1000}) or {"items": []}
        return [memory["text"] for memory in listed["items"]]
