"""Breakers and the token bucket. "Open" and "throttled" mean that the embedder receives no request."""

import threading
import time

from tests.harness import answer, carry_on, eventually, tool

from .support import (
    FACT,
    NO_LEDGER,
    QUESTION,
    ask,
    embeddings,
    hang,
    heal,
    long_message,
    notices,
    reaches_embedder,
    recalls,
    say_and_memorize,
    search_line,
    start,
)

EVERY_STEP = {"memory_recall_interval": 1}


def breaker(host, scope="default"):
    return host.stats()["per_subdir_breaker"][scope]


def test_a_switch_on_starts_with_closed_breakers(host):
    provider = start(host)
    provider.fail("embedding", 500)
    assert [reaches_embedder(host) for _ in range(3)] == [True, True, False]
    provider.heal()

    host.toggle(False)
    host.toggle(True)

    assert recalls(host)


def test_repeated_failures_pause_one_store_until_it_is_reset(host):
    provider = start(host)
    host.seed(FACT, project="other")
    provider.fail("embedding", 500)
    assert [reaches_embedder(host) for _ in range(3)] == [True, True, False]
    provider.heal()

    turn = ask(host)
    assert "skipped" in search_line(turn.log)
    assert recalls(host, "other")
    assert breaker(host)["failure_count"] == 2, "a skip is no failure"

    assert host.post("reset_breaker", {"scope": "projects/other"}).json()["ok"]
    assert not reaches_embedder(host)
    assert host.post("reset_breaker", {"scope": "default"}).json()["ok"]
    assert recalls(host)


def test_a_missed_deadline_counts_at_once(host):
    provider = start(host)
    hang(host)

    for _ in range(4):
        assert ask(host).clean

    assert breaker(host)["state"] == "open"
    eventually(lambda: len(provider.hanging()) == 2)
    heal(host)
    assert not reaches_embedder(host), "answers from before it opened do not close it"


def test_failures_leave_the_window(host):
    provider = start(host, {"per_subdir_breaker_window_sec": 0.2})
    provider.fail("embedding", 500)

    for _ in range(3):
        assert reaches_embedder(host)
        time.sleep(0.2)


def test_exactly_one_probe_goes_through_and_a_failed_one_lengthens_the_pause(host):
    provider = start(host, {"per_subdir_breaker_threshold": 1, "per_subdir_breaker_cooldown_sec": 0.2})

    def half_open():
        provider.fail("embedding", 500)
        assert reaches_embedder(host)
        eventually(lambda: breaker(host)["state"] == "half_open")

    half_open()
    provider.fail("embedding", "hang")
    stopped = host.chat()
    stopped.send(QUESTION)
    eventually(provider.hanging)
    assert not any(reaches_embedder(host) for _ in range(2))

    stopped.stop()
    eventually(lambda: not breaker(host)["half_open_in_flight"])
    probe = host.chat().send(QUESTION)
    eventually(lambda: len(provider.hanging()) == 2)
    provider.heal()
    assert FACT in probe.result().prompt
    assert breaker(host)["state"] == "closed"

    half_open()
    host.configure({"per_subdir_breaker_cooldown_sec": 1000})
    assert reaches_embedder(host)
    assert not reaches_embedder(host)
    assert 1000 < breaker(host)["cooldown_remaining_sec"] <= 2000


def test_the_global_breaker_needs_more_than_one_broken_store(host):
    provider = start(host, {"per_subdir_breaker_threshold": 100})
    host.use_models(project="healthy", embedder="healthy")
    for project in ("second", "healthy"):
        host.seed(FACT, project=project)
    provider.fail("embedding", 500, model="http")

    assert all(reaches_embedder(host) for _ in range(4))
    assert recalls(host, "healthy")

    assert reaches_embedder(host, "second")
    assert not reaches_embedder(host, "healthy")
    assert host.stats()["breaker"]["state"] == "open"
    assert len(notices(host)) == 1

    assert host.post("reset_breaker").json()["ok"]
    assert recalls(host, "healthy")


def test_failed_and_skipped_recalls_keep_the_memories_already_in_the_prompt(host):
    provider = start(host, NO_LEDGER, EVERY_STEP)
    gate = threading.Event()
    pending = host.chat().send(QUESTION, carry_on(gate=gate), carry_on(), carry_on())
    pending.wait_for_step(1)

    provider.fail("embedding", 500)
    gate.set()

    turn = pending.result()
    assert [FACT in prompt for prompt in turn.prompts] == [True] * 4
    assert host.stats()["telemetry"]["counters"]["recall_skipped_breaker"] == 1


def test_the_bucket_limits_repeats_per_store_and_never_a_persons_message(host):
    start(host, {"rate_limiter_burst": 1, "rate_limiter_max_per_min": 0.01} | NO_LEDGER, EVERY_STEP)
    host.seed(FACT, project="other")

    def skipped(project=None):
        turn = host.chat(project).say(QUESTION, carry_on())
        assert [FACT in prompt for prompt in turn.prompts] == [True, True]
        return sum("rate_limiter_max_per_min" in str(line["heading"]) for line in turn.log)

    assert recalls(host)
    limiter = host.stats()["rate_limiter"]
    assert (limiter["stats"]["allowed"], limiter["buckets"]["default"]["tokens"]) == (1, 1)
    assert [skipped(), skipped(), skipped(), skipped("other")] == [0, 1, 1, 0]
    assert notices(host) == []

    host.configure({"rate_limiter_max_per_min": 6000})
    assert not skipped()


def test_the_bucket_limits_subordinates(real_host):
    start(real_host, {"rate_limiter_burst": 1, "rate_limiter_max_per_min": 0.01} | NO_LEDGER)
    delegate = tool("call_subordinate", message=QUESTION, reset="true"), answer("Done.")

    turn = real_host.chat().say("Delegate twice.", *delegate, *delegate)

    assert [FACT in prompt for prompt in turn.prompts[1::2]] == [True, False]


def test_a_throttled_recall_keeps_the_memories_already_in_the_prompt(host):
    start(host, {"rate_limiter_burst": 1, "rate_limiter_max_per_min": 0.01} | NO_LEDGER, EVERY_STEP)
    gate = threading.Event()
    pending = host.chat().send(QUESTION, carry_on(), carry_on(gate=gate), carry_on())
    pending.wait_for_step(2)
    before = embeddings(host)

    gate.set()

    assert [FACT in prompt for prompt in pending.result().prompts] == [True] * 4
    assert embeddings(host) == before


def test_observe_only_counts_and_lets_everything_through(host):
    tight = {
        "rate_limiter_burst": 1,
        "rate_limiter_max_per_min": 0.01,
        "history_clamp_max_chars_override": 500,
    }
    provider = start(host, {"observe_only": True} | tight)
    provider.fail("embedding", 500)
    assert all(reaches_embedder(host) for _ in range(3))
    provider.heal()
    assert recalls(host)
    host.configure_memory(EVERY_STEP)
    assert host.chat().say(QUESTION, carry_on(), carry_on(), carry_on()).clean

    host.configure_memory({"memory_memorize_enabled": True})
    say_and_memorize(host.chat(), long_message(2000))

    assert "OLDEST" in provider.requests("utility", kind="fragments")[0].message
    stats = host.stats()
    assert stats["rate_limiter"]["stats"]["throttled"] == 2
    assert stats["observe_only"]["breaker_skips"] >= 2
    assert stats["observe_only"]["clamps"] == 2
