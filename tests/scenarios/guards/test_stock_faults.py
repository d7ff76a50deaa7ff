"""Each fault that the guards are tested with, once without the plugin: it has to bite."""

import os

import pytest

from tests.harness import eventually

from .support import (
    FACT,
    QUESTION,
    ask,
    garbage_warnings,
    has_traceback,
    long_message,
    memory_prompts,
    notices,
    recalls,
    say_and_memorize,
    search_line,
    start,
    start_memorizing,
)

EMBEDDER_FAULTS = [(status, {}) for status in (400, 401, 422, 429, 500)] + [
    ("refuse", {}),
    ("window", {"tokens": 5}),
]


def test_every_embedder_fault_crashes_the_turn(host):
    provider = start(host, plugin=False)
    assert recalls(host)
    host.shorten_stock_waits(20)

    for how, options in EMBEDDER_FAULTS:
        provider.fail("embedding", how, **options)
        turn = ask(host)
        assert turn.crashed, how
        assert search_line(turn.log) == "Searching memories...", how
        provider.heal()

    host.shorten_stock_waits(0.3)
    for how in ("slow", "hang"):
        provider.fail("embedding", how, seconds=2)
        assert ask(host).crashed, how
    assert notices(host) == []


def test_a_store_that_cannot_be_created_loses_the_reply(host):
    provider = start(host, plugin=False, seed=False)
    host.shorten_stock_waits()
    provider.fail("embedding", "refuse")
    assert ask(host).reply is None

    host.use_models(embedder={"provider": "openrouter", "name": "qwen/qwen3-embedding-8b"})
    assert "Provider NOT provided" in ask(host).error


def test_a_store_that_hangs_while_loading_freezes_other_chats(host):
    provider = start(host, plugin=False)
    host.use_models(project="stuck", embedder="stuck")
    provider.fail("embedding", "hang", model="stuck")
    loading, bystander = host.chat("stuck"), host.chat()

    loading.send(QUESTION)
    eventually(provider.hanging)
    frozen = bystander.send(QUESTION)

    with pytest.raises(TimeoutError):
        frozen.result(timeout=2)
    provider.heal()
    assert frozen.result().clean


def test_hung_recalls_use_up_the_threads_of_a_healthy_store(host):
    provider = start(host, plugin=False)
    host.use_models(project="healthy", embedder="healthy")
    host.seed(FACT, project="healthy")
    provider.fail("embedding", "hang", model="http")
    executor_threads = min(32, os.cpu_count() + 4)
    for hung in range(1, executor_threads + 1):
        host.chat().send(QUESTION)
        eventually(lambda hung=hung: len(provider.hanging()) == hung)
    provider.forget_requests()

    starved = host.chat("healthy").send(QUESTION)

    with pytest.raises(TimeoutError):
        starved.result(timeout=2)
    assert provider.requests(model="healthy") == []
    provider.heal()
    assert FACT in starved.result().prompt


def test_a_recall_that_fails_before_the_wait_goes_unnoticed(host):
    provider = start(host, plugin=False, extension="_70_outlast_recall.py")
    provider.fail("embedding", 500)

    turn = ask(host)

    assert turn.clean
    assert search_line(turn.log) == "Searching memories..."


def test_a_delayed_recall_outlives_its_chat(host):
    provider = start(host, memory={"memory_recall_delayed": True}, plugin=False)
    provider.fail("embedding", "hang")
    chat = host.chat()
    assert chat.say(QUESTION).clean

    chat.remove()

    assert any("wait_for" in task for task in host.tasks("AgentContext"))


def test_a_recall_cancelled_at_birth_leaves_a_coroutine_unawaited(host):
    start(host, plugin=False, extension="_51_cancel_recall.py")

    assert ask(host).clean
    assert eventually(lambda: garbage_warnings(host))


def test_the_other_recall_shapes_lose_memories_quietly(host):
    provider = start(host, plugin=False, shape="newer")
    assert recalls(host)
    provider.fail("embedding", 500)
    turn = ask(host)
    assert turn.clean
    assert search_line(turn.log) == "Searching memories..."

    provider.heal()
    host.kill()
    host.use_recall_shape("searchless")
    assert FACT not in ask(host.boot()).prompt


def test_a_failing_utility_model_costs_the_facts_and_is_asked_every_time(host):
    provider = start_memorizing(host, plugin=False)

    for how in (401, 401, 401, "window"):
        provider.heal()
        provider.forget_requests()
        provider.fail("utility", how, tokens=4000)
        chat = host.chat()
        say_and_memorize(chat, long_message(30_000))
        assert provider.requests("utility", kind="fragments")
        assert has_traceback(chat.log())

    provider.heal()
    say_and_memorize(host.chat(), "Hello")
    assert host.texts() == [FACT]


def test_history_is_sent_whole_whatever_the_models_window(host):
    provider = start_memorizing(host, plugin=False)
    host.use_models(utility={"ctx_length": 8000})

    say_and_memorize(host.chat(), long_message(70_000))

    assert min(request.tokens for request in memory_prompts(provider)) > 8000


def test_a_hung_memorize_job_outlives_its_chat(host):
    provider = start_memorizing(host, plugin=False)
    provider.fail("utility", "hang", kind="fragments")
    chat = host.chat()
    chat.say("I like green tea.")
    eventually(provider.hanging)

    chat.remove()

    with pytest.raises(AssertionError):
        host.wait_for_memorize(timeout=1)
