"""The recall watchdog, the bulkhead and the coroutine guard: nothing that a recall starts is left behind."""

import os
import threading

from tests.harness import answer, eventually

from .support import (
    FACT,
    NO_BREAKERS,
    PATIENT,
    QUESTION,
    ask,
    garbage_warnings,
    hang,
    heal,
    live_recalls,
    recalls,
    search_line,
    start,
)


def recall_tasks(host):
    return [task for task in host.tasks("AgentContext") if "wait_for" in task or "memory_hardening" in task]


def test_a_recall_is_cancelled_at_the_hard_cap(host):
    provider = start(host, {"watchdog_hard_cap_sec": 1})
    hang(host)
    chat = host.chat()

    assert chat.say(QUESTION).clean

    eventually(lambda: not recall_tasks(host))
    assert provider.hanging()
    assert live_recalls(host) == []
    assert "timed out" in search_line(chat.log())
    assert host.stats()["telemetry"]["counters"]["stuck_tasks_cancelled"] == 1


def test_a_recall_is_reaped_with_its_own_chat_only(host):
    start(host, NO_BREAKERS)
    hang(host)
    reset, killed, removed = (host.chat() for _ in range(3))
    reset.say(QUESTION)
    removed.say(QUESTION)
    killed.send(QUESTION, answer(gate=threading.Event())).wait_for_step(1)
    assert len(live_recalls(host)) == 3
    assert recall_tasks(host)

    for left, end in ((2, reset.reset), (1, killed.stop), (0, removed.remove)):
        end()
        eventually(lambda left=left: len(live_recalls(host)) == left)

    eventually(lambda: not recall_tasks(host))
    assert garbage_warnings(host) == []


def test_abandoned_calls_are_bounded_and_starve_neither_another_store_nor_the_host(host):
    async def executor_answers():
        import asyncio

        return await asyncio.wait_for(asyncio.to_thread(bool, 1), 20)

    provider = start(host, NO_BREAKERS | {"bulkhead_threads": 4, "watchdog_hard_cap_sec": 2})
    host.use_models(project="own_model", embedder="other")
    for project in ("same_model", "own_model"):
        host.seed(FACT, project=project)
        host.configure(PATIENT | {"watchdog_hard_cap_sec": 90}, project=project)
    hang(host, when=lambda request: "Everest" in request.text)
    more_than_the_executor_has = min(32, os.cpu_count() + 4) + 2

    turns = [host.chat().send("How tall is Everest?") for _ in range(more_than_the_executor_has)]

    assert all(turn.result().clean for turn in turns)
    eventually(lambda: not live_recalls(host))
    assert 0 < len(provider.hanging()) < 4
    assert host.stats()["bulkhead"]["abandoned"] == len(provider.hanging())
    assert host.call(executor_answers, loop="AgentContext")
    assert recalls(host, "same_model")
    assert recalls(host, "own_model")

    heal(host)
    host.configure({"watchdog_hard_cap_sec": 90})
    assert recalls(host)


def test_a_recall_cancelled_at_birth_leaves_no_coroutine_unawaited(host):
    start(host, extension="_51_cancel_recall.py")

    assert ask(host).clean

    eventually(lambda: not live_recalls(host))
    assert garbage_warnings(host) == []
    assert host.stats()["coroutine_guard"]["closed"] == 1


def test_the_two_names_for_other_plugins(host):
    def use_them():
        import asyncio
        import inspect

        from usr.plugins.memory_hardening.helpers.coroutine_guard import close_inner_coro, on_long_sleep_tick

        fresh, running = asyncio.sleep(0), asyncio.sleep(0)
        running.send(None)
        on_long_sleep_tick(30)
        on_long_sleep_tick(20)
        closed = [close_inner_coro(value) for value in (fresh, running, fresh, None)]
        return closed, [inspect.getcoroutinestate(coroutine) for coroutine in (fresh, running)]

    start(host, seed=False)

    assert host.call(use_them) == [[True, False, False, False], ["CORO_CLOSED", "CORO_SUSPENDED"]]
    assert host.stats()["coroutine_guard"]["ticks"]["model_fallback"]["tick_count"] == 2
