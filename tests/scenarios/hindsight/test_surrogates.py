"""Surrogates, which no UTF-8 encoder accepts, from a scripted server, a model and the settings."""

import json

import pytest

from tests.harness import answer, eventually, tool
from tests.scenarios.guards.support import NO_MEMORIZING
from tests.services.fault_proxy import FaultProxy
from tests.services.rig import LONG_ANSWER, plugin_settings
from tests.services.watching import lines

BROKEN, MENDED = "train \ud83d\ude86 half \ud83d.", "train 🚆 half \ufffd."


@pytest.fixture(params=["standin", "real"])
def host(request, lend_host):
    return lend_host(request.param)


def test_they_end_no_turn_and_the_emoji_survives(host):
    with FaultProxy() as server:
        server.answer("/banks", {"banks": []})
        server.answer("/recall", {"results": [{"text": f"Recalled {BROKEN}"}]})
        server.answer("/reflect", {"detail": f"Refused {BROKEN}"}, status=422)
        server.answer("/memories", {"detail": "Parked \ud83d"}, status=422)
        settings = plugin_settings(
            server.url,
            bank_scope="explicit",
            bank_id="trains",
            bank_config_policy="never",
            handoff_enabled=True,
            inject_heading=f"Heading {BROKEN}",
        )
        host.allow_port(server.port)
        chat = host.start(settings=settings | {"file_log_enabled": True}, memory=NO_MEMORIZING).chat()

        turn = chat.say(
            "Which train do I take?",
            tool("hindsight_recall", query=f"Asked {BROKEN}"),
            tool("hindsight_reflect", query="Why that one?"),
            tool("hindsight_retain", content=f"Noted {BROKEN}", tags=[BROKEN]),
            answer(f"Answered {BROKEN} {LONG_ANSWER}"),
        )

        assert turn.clean
        assert f"Heading {MENDED}" in turn.prompts[0] and f"Recalled {MENDED}" in turn.prompts[0]
        assert server.seen("/recall")[-1].json["query"] == f"Asked {MENDED}"
        eventually(lambda: host.stats()["hindsight"]["outbox"].get("parked") == 2)
        note, said = (request.json["items"][0] for request in server.seen("/memories"))
        assert (note["content"], note["tags"]) == (f"Noted {MENDED}", [MENDED])
        assert f"Answered {MENDED}" in said["content"]
        assert any(f"Refused {MENDED}" in line for line in lines(chat))
        eventually(lambda: any("Parked \ufffd" in notice["message"] for notice in host.notifications()))
        assert f"Conclusion: Answered {MENDED}" in host.chat().say("continue").prompt

    log = host.usr / "logs/memory_hardening.jsonl"
    eventually(lambda: log.exists() and json.dumps("Parked \ufffd")[1:-1] in log.read_text())
    assert f"Recalled {MENDED}" in str(host.post("dashboard", {"action": "recalls"}).json())
    assert host.post("dashboard", {"action": "overview"}).json()["ok"]
    for route, body in (
        ("hindsight", {"action": "drop", "bank": BROKEN}),
        ("dashboard", {"action": "recalls", BROKEN: 1}),
    ):
        reply = host.post(route, content=json.dumps(body), headers={"Content-Type": "application/json"})
        assert reply.json()["ok"] is (route == "hindsight")
    assert host.stats()["telemetry"]["counters"]["internal_errors"] == 0
