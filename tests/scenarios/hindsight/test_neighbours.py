"""Beside another Hindsight plugin, played by a small one of our own."""

import pytest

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


def test_ours_stands_down_while_theirs_is_on(host, connect, proxy, server, bank):
    server.seed(bank, "The kiln runs at 1240 degrees.")
    install(connect(host), "a0hindsight")
    chat = host.boot().chat()

    turn = chat.say("kiln degrees", answer(LONG_ANSWER))

    assert "What the neighbour recalled." in turn.prompt
    assert "hindsight_recall" not in turn.prompt
    assert not proxy.requests
    assert not list(host.usr.glob("memory_hardening/hindsight*"))
    assert [notice["sent"] for notice in host.notifications() if "a0hindsight" in notice["message"]] == [1]

    host.toggle(False, plugin="a0hindsight")
    assert "1240" in chat.say("kiln degrees").prompt
    assert "hindsight_neighbour" not in [problem["kind"] for problem in host.stats()["status"]["problems"]]


@pytest.mark.parametrize(
    ("name", "fault"), [("a0hindsight", "hang"), ("a0_hindsight", "raise"), ("a0hindsight", "block")]
)
def test_their_recall_runs_under_our_deadline_and_breaker(host, name, fault):
    host.prepare(settings=prefixed(recall_deadline_ms=100))
    folder = install(host, name)
    (folder / fault).touch()
    chat = host.boot().chat()

    assert all(chat.say(f"Question {number}").clean for number in range(3))
    assert (folder / "calls").read_text() == "xx"

    (folder / fault).unlink()
    host.configure(prefixed(recall_deadline_ms=60_000))
    host.post("reset_breaker", {})
    assert "What the neighbour recalled." in chat.say("Once more").prompt


def test_without_the_guard_their_fault_reaches_the_turn(standin_host):
    standin_host.prepare(settings=prefixed(neighbour_guard_enabled=False))
    (install(standin_host, "a0hindsight") / "raise").touch()
    standin_host.boot().shorten_stock_waits()

    assert standin_host.chat().say("Question").crashed
