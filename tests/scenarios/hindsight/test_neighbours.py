"""Beside another Hindsight plugin, played by a small one of our own."""

from tests.harness import answer
from tests.services.rig import LONG_ANSWER, prefixed

THEIR_RECALL = """
import asyncio
import time
from pathlib import Path

from helpers.extension import Extension


class Lookup(Extension):
    async def execute(self, loop_data, **kwargs):
        folder = Path(__file__).parents[3]
        with (folder / "calls").open("a") as calls:
            calls.write("x")
        if (folder / "raise").exists():
            raise ConnectionError("their server is down")
        if (folder / "block").exists():
            time.sleep(0.3)
        while (folder / "hang").exists():
            await asyncio.sleep(0.05)
        loop_data.extras_persistent["theirs"] = "What the neighbour recalled."
"""


def install(host, name):
    folder = host.usr / "plugins" / name
    host.write(folder / "plugin.yaml", f"name: {name}\ntitle: A neighbour\n")
    host.write(folder / "extensions/python/message_loop_prompts_after/_60_lookup.py", THEIR_RECALL)
    return folder


def assert_contained(chat, folder, fault):
    """Three turns end well, and the third does not call them."""
    (folder / "calls").write_text("")
    (folder / fault).touch()
    assert all(chat.say(f"Question {number}").clean for number in range(3))
    assert (folder / "calls").read_text() == "xx"
    (folder / fault).unlink()


def test_ours_stands_down_and_their_recall_runs_under_our_deadline_and_breaker(
    host, connect, proxy, server, bank
):
    server.seed(bank, "The kiln runs at 1240 degrees.")
    folder = install(connect(host), "a0hindsight")
    chat = host.boot().chat()

    turn = chat.say("kiln degrees", answer(LONG_ANSWER))

    assert "What the neighbour recalled." in turn.prompt
    assert "hindsight_recall" not in turn.prompt

    host.configure(prefixed(recall_deadline_ms=100))
    assert_contained(chat, folder, "hang")
    assert not proxy.requests
    assert not list(host.usr.glob("memory_hardening/hindsight*"))
    clashes = [notice for notice in host.notifications() if notice["title"] == "Two Hindsight plugins are on"]
    assert [notice["sent"] for notice in clashes] == [1]

    host.configure(prefixed(recall_deadline_ms=60_000))
    host.toggle(False, plugin="a0hindsight")
    assert "1240" in chat.say("kiln degrees").prompt
    assert "hindsight_neighbour" not in [problem["kind"] for problem in host.stats()["status"]["problems"]]


def test_their_faults_are_contained_also_while_ours_is_off_unless_the_guard_is_too(standin_host):
    host = standin_host
    host.prepare(settings=prefixed(recall_deadline_ms=100))
    folder = install(host, "a0_hindsight")
    chat = host.boot().chat()

    for fault in ("raise", "block"):
        assert_contained(chat, folder, fault)
        host.post("reset_breaker", {})
    host.configure(prefixed(recall_deadline_ms=60_000))
    assert "What the neighbour recalled." in chat.say("Once more").prompt

    host.configure(prefixed(neighbour_guard_enabled=False))
    (folder / "raise").touch()
    host.shorten_stock_waits()
    assert chat.say("Question").crashed
