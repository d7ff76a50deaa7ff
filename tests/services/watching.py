"""Reaches the Hindsight backend inside a host."""

from tests.harness import eventually


def lines(chat):
    return [line["content"] for line in chat.log() if line["content"].startswith("Hindsight ")]


def wait_until_stored(host):
    eventually(lambda: host.post("hindsight", {"action": "list"}).json()["items"] == [], every=0.1)


def act(host, action, **fields):
    return host.post("project_memory", {"action": action, **fields}).json()
