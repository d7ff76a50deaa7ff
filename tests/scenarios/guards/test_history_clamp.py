"""Memory's prompts fit the utility model; nobody else's are touched."""

import json

from .support import (
    FACT,
    PREFERENCE,
    long_message,
    memory_prompts,
    notices,
    say_and_memorize,
    start_memorizing,
    summarize,
)

WITH_UTILITY_RECALL = {"memory_recall_query_prep": True, "memory_recall_post_filter": True}


def last_prompts(host, text):
    host.provider.forget_requests()
    say_and_memorize(host.chat(), text)
    return {request.kind: request for request in memory_prompts(host.provider)}


def test_every_memory_prompt_keeps_its_newest_text_within_the_budget(host):
    provider = start_memorizing(host, {"history_clamp_max_chars_override": 1500}, WITH_UTILITY_RECALL)
    provider.reply("query", "staging database")
    text = long_message(6000)

    prompts = last_prompts(host, text)

    assert prompts.keys() == {"fragments", "solutions", "query", "filter"}
    for kind, request in prompts.items():
        assert 1000 < len(request.message) <= 1500, kind
        assert "NEWEST" in request.message, kind
    assert FACT in prompts["filter"].message, "a filter without its candidates is useless"
    assert "OLDEST" not in prompts["fragments"].message
    assert prompts["fragments"].message[:40] not in text, "it opens with the truncation notice"
    assert PREFERENCE in host.texts()

    summarize(host, text)
    assert provider.requests("utility")[-1].message == text

    host.configure({"history_clamp_inject_truncation_notice": False})
    assert last_prompts(host, text)["fragments"].message[:40] in text

    host.configure({"history_clamp_enabled": False})
    assert text in last_prompts(host, text)["fragments"].message


def test_the_consolidation_prompt_is_clamped(real_host):
    budget = {"history_clamp_max_chars_override": 1500}
    start_memorizing(real_host, budget, {"memory_memorize_consolidation": True})
    real_host.seed(f"{PREFERENCE} {'Truly. ' * 1000}", area="fragments")

    request = last_prompts(real_host, "I prefer green tea in the morning.")["consolidation"]

    assert len(request.message) <= 1500
    assert PREFERENCE in request.message


def test_the_budget_is_the_override_then_the_fallback_plugins_then_fifty_thousand(host):
    def sent():
        return len(last_prompts(host, long_message(60_000))["fragments"].message)

    start_memorizing(host)
    assert 49_000 < sent() <= 50_000

    host.kill()
    host.write("usr/plugins/model_fallback/plugin.yaml", "name: model_fallback\n")
    host.write("usr/plugins/model_fallback/config.json", json.dumps({"memory_memorize_max_chars": "9000"}))
    host.boot()
    assert 8000 < sent() <= 9000

    host.configure({"history_clamp_max_chars_override": 20_000})
    assert 19_000 < sent() <= 20_000


def test_a_prompt_fits_the_configured_window_at_the_first_try(host):
    provider = start_memorizing(host)
    host.use_models(utility={"ctx_length": 8000})
    provider.fail("utility", "window", tokens=8000)

    last_prompts(host, long_message(70_000))

    assert [request.status for request in memory_prompts(provider)] == [200, 200]
    assert PREFERENCE in host.texts()


def test_a_window_smaller_than_configured_is_learned_from_the_error(host):
    provider = start_memorizing(host, {"per_subdir_breaker_threshold": 1})
    provider.fail("utility", "window", tokens=4000)

    last_prompts(host, long_message(40_000))

    assert [request.status for request in provider.requests("utility", kind="fragments")] == [400, 200]
    assert PREFERENCE in host.texts()

    last_prompts(host, long_message(45_000))
    assert [request.status for request in memory_prompts(provider)] == [200, 200]
    [notice] = notices(host)
    assert "4,000 tokens" in notice
    assert "context length" in notice


def test_an_overflow_that_names_no_limit_is_halved_until_it_fits(host):
    provider = start_memorizing(host)
    provider.fail("utility", "window", tokens=3000, message="the input length exceeds the context length")

    last_prompts(host, long_message(40_000))

    assert PREFERENCE in host.texts()
