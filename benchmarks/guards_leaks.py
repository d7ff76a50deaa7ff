"""Do tasks, threads and descriptors return to their starting count after many failures and reloads?"""

import time

from .guards_turns import QUESTION, finish, healthy_turn, start
from .measure import print_table

# With the breakers off, every recall really reaches the failing embedder.
SETTINGS = {"breaker_enabled": False, "per_subdir_breaker_enabled": False}
FAULTS = {401: 30, 500: 15, "hang": 5}
SETTLE_SECONDS = 15


def leaks(lend, repeats):
    with lend() as host:
        start(host, plugin=True, settings=SETTINGS)
        # The host starts its thread pools on demand, so one round comes before the first count.
        _round(host, 0)
        host.call(fill_thread_pools)
        before, failed = _settled(host), -_failed_recalls(host)
        rounds = repeats(20)
        for number in range(rounds):
            _round(host, number)
        failed += _failed_recalls(host)
        after = _settled(host)
    rows = [(kind, str(len(before[kind])), str(len(after[kind]))) for kind in before]
    print_table(
        f"{failed:,} failed recalls, {rounds} toggles, {rounds} purges", ("Count", "Before", "After"), *rows
    )
    for kind in before:
        if len(after[kind]) > len(before[kind]):
            print(f"\nNew {kind.lower()}: {sorted(set(after[kind]) - set(before[kind]))}")


def _round(host, number):
    chat = host.chat()
    turn = chat.say(QUESTION)
    host.wait_for_memorize()
    for how, count in FAULTS.items():
        host.configure({"recall_deadline_sec": 0.2 if how == "hang" else 60})
        host.provider.fail("embedding", how)
        host.call(_recall, chat.id, count, loop="AgentContext")
        host.provider.heal()
    host.configure({"recall_deadline_sec": 60})
    finish(chat, turn)
    host.toggle(False)
    host.toggle(True)
    host.purge(bundled=number % 2 == 1)
    healthy_turn(host)


async def _recall(chat_id, count):
    """Runs a step's two recall extensions, without the rest of a turn."""
    from agent import AgentContext, LoopData

    from helpers import extension

    agent = AgentContext.use(chat_id).agent0
    for _ in range(count):
        agent.loop_data = LoopData(user_message=agent.last_user_message, iteration=0)
        for live in extension._get_extension_classes("message_loop_prompts_after", agent=agent):
            if live.__name__ in ("RecallMemories", "RecallWait"):
                await live(agent=agent).execute(loop_data=agent.loop_data)


def _failed_recalls(host):
    counters = host.stats()["telemetry"]["counters"]
    return counters["recall_failed"] + counters["recall_timeout"]


def fill_thread_pools():
    import gc
    import time
    from concurrent.futures import ThreadPoolExecutor, wait

    gc.unfreeze()
    pools = [
        pool
        for pool in gc.get_objects()
        if type(pool) is ThreadPoolExecutor and pool._threads and not pool._shutdown
    ]
    wait([pool.submit(time.sleep, 0.5) for pool in pools for _ in range(pool._max_workers)])


def _census():
    import asyncio
    import gc
    import os
    import threading
    from pathlib import Path

    from helpers.defer import EventLoopThread

    gc.collect()
    loops = [thread.loop for thread in EventLoopThread._instances.values()]
    return {
        "Tasks": [task.get_coro().__qualname__ for loop in loops for task in asyncio.all_tasks(loop)],
        "Threads": [thread.name for thread in threading.enumerate()],
        "Descriptors": [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()],
    }


def _settled(host):
    time.sleep(SETTLE_SECONDS)
    return host.call(_census)
