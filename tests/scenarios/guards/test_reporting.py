"""Telemetry, the health probe and the agent notice."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests.harness import eventually

from .support import NO_BREAKERS, QUESTION, ask, hang, start


def test_telemetry_counts_each_outcome_and_measures_latency(host):
    provider = start(host)
    began = time.time()
    provider.fail("embedding", "slow", seconds=0.3, times=1)
    ask(host)
    host.chat().say("How tall is Everest?")
    provider.fail("embedding", 401)
    ask(host)
    hang(host)
    ask(host)
    ask(host)

    telemetry = host.stats()["telemetry"]

    outcomes = ("no_results", "failed", "timeout", "skipped_breaker")
    assert [telemetry["counters"][f"recall_{outcome}"] for outcome in outcomes] == [1, 1, 1, 1]
    assert telemetry["counters"]["recall_succeeded"] == 1
    assert telemetry["latency"]["max_ms"] >= 300
    assert began < telemetry["last_outcome_at"] < time.time()

    host.configure({"telemetry_enabled": False})
    ask(host)
    assert host.stats()["telemetry"]["counters"]["recall_skipped_breaker"] <= 1


def test_the_health_probe_sees_a_stuck_recall_a_blocked_loop_and_the_process(host):
    async def block(seconds):
        import time

        time.sleep(seconds)

    start(host, {"health_probe_interval_sec": 0.5, "health_stuck_task_sec": 0.2})
    hang(host)
    ask(host)

    eventually(lambda: host.stats()["health"]["stuck_tasks"] == 1)
    assert host.stats()["telemetry"]["counters"]["health_warnings"] >= 1
    process = host.stats()["health"]["process"]
    assert min(process["rss_bytes"], process["threads"], process["descriptors"]) > 0

    with ThreadPoolExecutor() as background:
        background.submit(host.call, block, 3, loop="AgentContext")
        eventually(lambda: host.stats()["health"]["loop_lag_sec"].get("AgentContext", 0) >= 0.9)


def test_the_agent_is_told_only_when_asked_for_and_only_while_memory_is_degraded(host):
    provider = start(host, NO_BREAKERS)
    provider.fail("embedding", 500)
    assert "memory is degraded" not in ask(host).prompt

    host.configure({"agent_notice_enabled": True})
    chat = host.chat()
    assert chat.say(QUESTION).prompt.count("memory is degraded") == 1

    provider.heal()
    assert "memory is degraded" not in chat.say(QUESTION).prompt
