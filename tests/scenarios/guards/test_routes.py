"""Who may use `stats` and `reset_breaker`, and what they answer."""

import json

from tests.harness import carry_on

from .support import (
    FACT,
    NO_BREAKERS,
    QUESTION,
    ask,
    hang,
    live_recalls,
    notices,
    reaches_embedder,
    start,
)

TOKEN_NAME = "MEMORY_HARDENING_METRICS_TOKEN"
TOKEN = "scraper-token-1234"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
WRONG_BEARERS = [{"Authorization": value} for value in ("Bearer wrong", "Bearer", TOKEN, f"Bearer {TOKEN}x")]
SECTIONS = {
    "telemetry": "uptime_sec started_at last_outcome last_outcome_at last_error agents_seen",
    "telemetry.counters": "recall_started recall_succeeded recall_failed recall_timeout recall_no_results "
    "recall_skipped_breaker recall_skipped_disabled stuck_tasks_cancelled health_warnings",
    "telemetry.latency": "count avg_ms p50_ms p95_ms p99_ms max_ms p50 p95 p99",
    "breaker": "state opened_at cooldown_remaining_sec failure_count_in_window window_sec failure_threshold "
    "cooldown_sec",
    "per_subdir_breaker": "",
    "rate_limiter": "subdirs_tracked buckets",
    "rate_limiter.stats": "allowed throttled",
    "watchdogs": "",
    "memorize_watchdogs": "",
    "memorize_canceller": "stuck_threads",
    "memorize_canceller.stats": "cancelled_cooperative stuck_detected",
    "coroutine_guard": "ticks",
    "recall_patch": "applied already_present last_error last_status",
    "recall_wait_guard": "timeouts_caught errors_caught last_status",
    "history_clamp": "calls_seen memory_calls clamped last_budget last_orig_chars last_new_chars last_status",
    "config": "hardening_enabled",
}


def missing(stats, sections):
    def section(path):
        found = stats
        for name in path.split("."):
            found = found[name]
        return found

    return {
        path: absent
        for path, keys in sections.items()
        if (absent := set(keys.split()) - section(path).keys())
    }


def test_without_a_login_curl_reads_stats_but_changes_nothing(host):
    start(host)
    curl = host.client()

    assert curl.get("stats").status_code == curl.post("stats").status_code == 200
    assert curl.post("reset_breaker").status_code == 403
    assert host.post("reset_breaker").json()["message"]
    for scope in ("no/such/store", 5, ["default"]):
        reply = host.post("reset_breaker", {"scope": scope}).json()
        assert reply["ok"] is False
        assert reply["error"]


def test_only_a_post_resets_a_breaker(host):
    provider = start(host, {"per_subdir_breaker_threshold": 1})
    host.post("reset_breaker")  # The host checks a route's method only until it has cached the handler.
    provider.fail("embedding", 500)
    ask(host)

    assert host.get("reset_breaker").status_code == 405
    assert not reaches_embedder(host)


def test_a_token_in_the_hosts_secrets_closes_stats_to_plain_curl(host):
    host.write("usr/secrets.env", f"{TOKEN_NAME}={TOKEN}\n")
    start(host)
    curl = host.client()

    assert [curl.get("stats", headers=headers).status_code for headers in ({}, *WRONG_BEARERS)] == [401] * 5
    assert curl.get("stats", headers=BEARER).status_code == 200
    assert host.post("stats").status_code == 200, "the host's own page"
    assert curl.post("reset_breaker", headers=BEARER).status_code == 403


def test_with_a_login_the_token_opens_only_stats(host):
    provider = start(
        host, {"per_subdir_breaker_threshold": 1}, login=("ada", "s3cret-pass"), env={TOKEN_NAME: TOKEN}
    )
    provider.fail("embedding", 500)
    ask(host)
    curl, without_csrf = host.client(), host.client(login=True)

    assert [curl.get("stats", headers=headers).status_code for headers in ({}, *WRONG_BEARERS)] == [401] * 5
    assert curl.get("stats", headers=BEARER).status_code == without_csrf.get("stats").status_code == 200
    assert curl.post("reset_breaker", headers=BEARER).status_code == 302
    assert without_csrf.post("reset_breaker").status_code == 403
    assert not reaches_embedder(host)

    assert host.post("reset_breaker").json()["ok"]
    assert reaches_embedder(host)


def test_with_a_login_and_no_token_no_bearer_is_accepted(host):
    start(host, login=("ada", "s3cret-pass"))

    for headers in ({}, BEARER, {"Authorization": "Bearer"}, {"Authorization": "Bearer None"}):
        assert host.client().get("stats", headers=headers).status_code == 401


def test_stats_keeps_its_keys_and_holds_no_query_memory_or_secret(host):
    host.write("usr/secrets.env", "PROVIDER_KEY=mock-provider-key\n")
    provider = start(host, NO_BREAKERS, seed=False, plugin="off")
    assert missing(host.stats(), SECTIONS) == {}

    host.toggle(True)
    host.seed(FACT)
    host.configure({"per_subdir_breaker_enabled": True})
    host.configure_memory({"memory_recall_interval": 1})
    assert FACT in host.chat().say(QUESTION, carry_on()).prompt  # A repeat gives the store its bucket.
    provider.fail("embedding", 401, message=f"Key mock-provider-key may not embed '{QUESTION}'")
    ask(host)
    hang(host)
    ask(host)

    stats = host.stats()
    live = {
        "per_subdir_breaker.default": "state opened_at half_open_in_flight failure_count",
        "rate_limiter.buckets.default": "tokens rate_per_sec",
    }
    assert missing(stats, SECTIONS | live) == {}
    [recall] = live_recalls(host)
    assert {"started_at", "age_sec", "iteration", "hard_cap_sec", "cancelled"} <= recall.keys()
    for private in ("staging", "Oslo", "mock-provider-key"):
        assert private not in json.dumps([stats, notices(host)])
