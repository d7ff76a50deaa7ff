"""Hosts whose recall differs from Agent Zero v2.6's."""

import threading

from tests.harness import carry_on, eventually

from .support import (
    FACT,
    NO_LEDGER,
    PATIENT,
    QUESTION,
    ask,
    hang,
    heal,
    notices,
    reaches_embedder,
    recalls,
    search_line,
    start,
)

NEAR_FACT = "The staging database has a replica somewhere far away."
SOLUTION = "Restart the staging database."


def test_the_hosts_own_search_is_left_in_place(host):
    start(host)

    assert recalls(host)
    assert host.stats()["recall_patch"]["last_status"] == "already_present"


def test_a_missing_search_is_supplied_and_honours_the_memory_settings(host):
    def recalled(**settings):
        host.configure_memory({f"memory_recall_{key}": value for key, value in settings.items()})
        prompt = ask(host).prompt
        return [text for text in (FACT, NEAR_FACT, SOLUTION) if text in prompt]

    provider = start(host, {"hybrid_recall_enabled": False}, shape="searchless")
    host.seed(NEAR_FACT)
    host.seed(SOLUTION, area="solutions")

    assert recalled() == [FACT, NEAR_FACT, SOLUTION]
    assert host.stats()["recall_patch"]["last_status"] == "applied"
    provider.reply("filter", [1])
    assert recalled(post_filter=True) == [NEAR_FACT]
    assert recalled(post_filter=False, memories_max_result=1, solutions_max_result=0) == [FACT]
    provider.reply("query", "Everest")
    assert recalled(query_prep=True) == []
    assert recalled(query_prep=False, similarity_threshold=0.999) == []

    hang(host)
    assert "timed out" in search_line(ask(host).log)

    heal(host)
    host.configure({"recall_patch_enabled": False, "keyword_fallback_enabled": False})
    assert recalled(similarity_threshold=0.7) == []


def test_failures_that_the_newer_recall_swallows_are_seen_and_open_the_breaker(host):
    provider = start(host, shape="newer")
    assert recalls(host)
    provider.fail("embedding", 500)

    assert "failed" in search_line(ask(host).log)

    assert [reaches_embedder(host) for _ in range(2)] == [True, False]
    assert len(notices(host)) == 1


def test_the_newer_recall_has_the_deadline_and_its_late_result_is_used(host):
    start(host, NO_LEDGER, shape="newer")
    hang(host)
    gate = threading.Event()

    pending = host.chat().send(QUESTION, carry_on(gate=gate), carry_on())
    pending.wait_for_step(1)
    heal(host)
    gate.set()

    assert [FACT in prompt for prompt in pending.result().prompts] == [False, True, True]
    assert host.stats()["telemetry"]["counters"]["recall_started"] == 1, (
        "the slot's old task is no new recall"
    )


def test_the_newer_recall_cancelling_its_own_task_is_no_second_failure_and_leaks_no_result(host):
    provider = start(host, NO_LEDGER, shape="newer")
    hang(host, times=1)
    chat, gate = host.chat(), threading.Event()
    assert chat.say(QUESTION).clean
    eventually(provider.hanging)
    host.configure(PATIENT)

    pending = chat.send("How tall is Everest?", carry_on(gate=gate))
    pending.wait_for_step(1)
    heal(host)
    gate.set()

    assert not any(FACT in prompt for prompt in pending.result().prompts)
    assert recalls(host)


def test_the_newer_recall_can_be_required_and_throttled(host):
    once = {"rate_limiter_burst": 1, "rate_limiter_max_per_min": 0.01}
    provider = start(host, once | NO_LEDGER, {"memory_recall_interval": 1}, shape="newer")

    turn = host.chat().say(QUESTION, carry_on(), carry_on())
    assert [FACT in prompt for prompt in turn.prompts] == [True] * 3
    assert host.stats()["rate_limiter"]["stats"]["throttled"] == 1

    host.configure({"recall_required": True})
    provider.fail("embedding", 500)
    assert ask(host).prompts == []
