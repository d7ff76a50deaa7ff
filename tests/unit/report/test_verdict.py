import asyncio
from pathlib import Path

import pytest

from helpers.core.events import Problem, RecallEnded, Written
from helpers.core.outcomes import Fault, FaultKind, Outcome, Unavailable
from helpers.guards.drill import Drill
from helpers.report import status_file
from helpers.report.diagnostics import diagnostics
from helpers.report.last_outcomes import REFUSING, LastOutcomes
from helpers.report.notices import Notices
from helpers.report.verdict import status
from helpers.runtime import Runtime
from tests.unit.fakes import FakeClock, settings

DOWN = Fault(FaultKind.UNREACHABLE, "refused")


class State:
    """No notice is ever open here."""

    def __init__(self):
        self.runtime = Runtime(Path(), settings, FakeClock())
        self.outcomes = LastOutcomes(self.runtime.events.emit)
        self.runtime.events.subscribe(self.outcomes)
        self.chain = self.runtime.memory

    def verdict(self, **stats):
        return status(stats, self.runtime.chains, self.outcomes.problems, [], settings())["verdict"]

    def fail(self, *scopes):
        for scope in scopes:
            self.chain.admit(scope, settings()).fail(DOWN)


@pytest.fixture
def state():
    return State()


def test_a_retry_opens_the_way_through_both_breakers_and_only_an_answer_ends_the_fault(state):
    state.fail("a", "b", "a")
    assert state.chain.is_paused(settings())

    state.chain.let_through("a")
    permit = state.chain.admit("a", settings())
    state.chain.forget("b")
    assert state.verdict() == "degraded"
    permit.succeed()

    assert state.verdict() == "healthy"


@pytest.mark.parametrize(
    ("seconds", "is_recall", "after"), [(2, False, "degraded"), (0, False, "healthy"), (2, True, "healthy")]
)
def test_a_slow_write_does_not_end_the_fault_of_a_late_recall(state, seconds, is_recall, after):
    async def answer():
        state.runtime.clock.now += seconds

    asyncio.run(state.chain.run("a", settings(), lambda: asyncio.sleep(0.02), deadline=0.001, linger=True))
    asyncio.run(state.chain.run("a", settings(), answer, deadline=60, linger=is_recall))
    assert state.verdict() == after


def test_only_a_reset_ends_a_hold(state):
    state.chain.holds.hold("a")
    state.chain.forget()
    assert state.verdict() == "degraded" and state.chain.refusal("a", settings())
    state.chain.reset("a")
    assert state.verdict() == "healthy"


@pytest.mark.parametrize(("real", "after"), [(["a"], "degraded"), ([], "healthy")])
def test_a_drill_takes_its_own_faults_with_it_and_no_other(state, real, after):
    state.fail(*real)
    state.chain.drill = Drill("failing", 1, state.runtime.clock() + 60, state.runtime.clock)
    with pytest.raises(Unavailable):
        asyncio.run(state.chain.run("a", settings(), None, deadline=5, linger=True))
    state.chain.end_drill()
    assert state.verdict() == after


def test_the_last_recall_and_write_of_each_store_count(state):
    state.outcomes(RecallEnded("native", "a", Outcome.REJECTED, 0, "HTTP 400"))
    state.outcomes(RecallEnded("native", "b", Outcome.OK, 0))
    assert state.verdict() == "degraded"
    state.outcomes(Written("failed", None, "a"))
    assert state.verdict() == "attention"
    state.outcomes(Written("stored", 0, "a"))
    state.outcomes(RecallEnded("native", "a", Outcome.EMPTY, 0))
    assert state.verdict() == "healthy"


@pytest.mark.parametrize(
    "events",
    [
        [Problem(REFUSING, "a", "Refused", "HTTP 400"), RecallEnded("native", "a", Outcome.OK, 0)],
        [
            Written("failed", None, "a"),
            Problem("store_write", "a", "Failed", "EIO"),
            Written("stored", 0, "a"),
        ],
    ],
)
def test_a_success_ends_the_notice_of_its_fault(state, events):
    state.runtime.events.subscribe(notices := Notices(FakeClock(), print, print))
    for event in events:
        state.runtime.events.emit(event)

    assert notices.snapshot()["problems"] == state.outcomes.problems == []


def test_stores_and_queues_count(state):
    sound = dict.fromkeys(("damage", "read_only", "mass_loss", "reindex", "waiting_for_vectors"))
    sound["refused_ids"] = ()
    assert state.verdict(stores={"a": sound}) == "healthy"
    assert state.verdict(stores={"a": sound | {"waiting_for_vectors": 1}}) == "degraded"
    assert state.verdict(stores={"a": sound | {"read_only": True}}) == "attention"
    refused = sound | {"waiting_for_vectors": 1, "refused_ids": ("id1",)}
    assert state.verdict(stores={"a": refused}) == "attention", "no waiting helps a text that is refused"
    queued = {"memorize_queue": {"stores": {"a": 2}}}
    assert state.verdict(**queued) == "degraded"
    assert status(queued, [], [], [], settings(memorize_queue_enabled=False))["verdict"] == "attention"
    assert state.verdict(backup={"enabled": True, "last_error": "Full."}) == "attention"


def test_the_saved_status_of_this_format_opens():
    saved = status_file.read(Path(__file__).parents[2] / "fixtures/1.1.0")
    assert [problem["kind"] for problem in saved.lasting] == ["store_lost"] and len(saved.problems) == 2


@pytest.mark.parametrize("server", ["gpubox", "llm.corp.example:8443", "10.1.2.3:11434"])
def test_diagnostics_hold_no_model_servers_address(server):
    name, host = f"ollama/nomic at {server}", server.partition(":")[0]
    stats = {
        "config": {},
        "utility_breaker": {f"{name} (key 1a2b)": {}, "other at second.example": {}},
        "status": {"recent": [{"scope": name, "message": f"Cannot reach host='{host}'. Wait at most 5 s."}]},
    }
    document = diagnostics(stats, [], {})
    assert host not in str(document) and "second" not in str(document)
    assert len(document["utility_breaker"]) == 2 and "at most 5 s" in str(document)


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("Cannot connect to host gpu-box.corp.example:11434 ssl", "Cannot connect to host (server) ssl"),
        ("dial gpubox:8443: refused by 3090-rig:80.", "dial (server): refused by (server)."),
        ("Pool(host='llm.corp', port=80), [fd00::1]:80", "Pool(host='(server)', port=80), (server)"),
        ("Cannot resolve known.example", "Cannot resolve (server-1)"),
        *[
            (kept, kept)
            for kept in ("localhost:11434", "qwen3:14b, chain.py:120", "2026-01-02T10:30 or 10:30:15")
        ],
    ],
)
def test_diagnostics_hold_no_address_that_an_error_quotes(said, shown):
    assert diagnostics({"config": {}, "said": said}, [], {}, ["nomic at known.example:80"])["said"] == shown
