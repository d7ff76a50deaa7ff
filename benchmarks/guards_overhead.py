"""What the guards cost when nothing is wrong."""

import os
import time
import timeit
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from random import Random
from statistics import mean, median

import psutil
import pybreaker

from helpers.guards.breaker import Breaker

from .guards_turns import QUESTION, finish, recalled, start
from .measure import paired_ratio, print_table

IDLE_SECONDS = 10
CALLS = 20_000


def healthy_turn(lend, repeats):
    """The two hosts take each turn at the same moment on one core, so that both meet the same machine."""
    with lend() as first, lend() as second:
        stock, plugin = _pairs(start(first, plugin=False), start(second, plugin=True), repeats(25))
        idle = _idle_milliseconds(first, second)
    # The pool lends its launchers in the order that they came back, which swaps the sides.
    with lend() as second, lend() as first:
        more = _pairs(start(second, plugin=False), start(first, plugin=True), repeats(25))
    stock, plugin = stock + more[0], plugin + more[1]
    ratio, margin = paired_ratio(plugin, stock)
    print_table(
        "CPU time of the host process",
        ("Case", "Stock", "Plugin", "Ratio"),
        (
            f"Healthy turn and its memorize jobs, mean of {len(stock)}",
            f"{mean(stock) * 1000:.0f} ms",
            f"{mean(plugin) * 1000:.0f} ms",
            f"{ratio:.3f} ± {margin:.3f}",
        ),
        ("One idle second", *(f"{figure:.1f} ms" for figure in idle), ""),
    )


def _process_time():
    import time

    return time.process_time()


def _turn_cpu(host):
    chat = host.chat()
    before = host.call(_process_time)
    finish(chat, recalled(chat.say(QUESTION)))
    return host.call(_process_time) - before


def _share_one_core(*hosts):
    core = {min(os.sched_getaffinity(0))}
    for host in hosts:
        for thread in psutil.Process(host.pid).threads():
            with suppress(ProcessLookupError):  # It has just ended.
                os.sched_setaffinity(thread.id, core)


def _pairs(stock, plugin, count):
    _share_one_core(stock, plugin)
    with ThreadPoolExecutor(2) as both:
        pairs = [list(both.map(_turn_cpu, (stock, plugin))) for _ in range(count)]
    return [off for off, _ in pairs], [on for _, on in pairs]


def _idle_milliseconds(*hosts):
    before = [host.call(_process_time) for host in hosts]
    time.sleep(IDLE_SECONDS)
    used = (host.call(_process_time) - began for host, began in zip(hosts, before, strict=True))
    return [seconds / IDLE_SECONDS * 1000 for seconds in used]


def _nothing():
    pass


def chain_pass(lend, repeats):
    with lend() as host:
        start(host, plugin=True, settings={"rate_limiter_burst": 10**9})
        passes = host.call(_time_chain, CALLS, repeats(9), loop="AgentContext")
    ours, theirs = Breaker(time.monotonic, Random()), pybreaker.CircuitBreaker()

    def through_ours():
        ticket = ours.acquire()
        _nothing()
        ours.succeed(ticket)

    calls = {
        "Breaker alone": through_ours,
        f"pybreaker {version('pybreaker')}": lambda: theirs.call(_nothing),
    }
    rounds = [
        [timeit.timeit(call, number=CALLS) / CALLS for call in calls.values()] for _ in range(repeats(9))
    ]
    figures = passes | dict(zip(calls, map(median, zip(*rounds, strict=True)), strict=True))
    rows = [(case, f"{seconds * 1e6:.2f} µs") for case, seconds in figures.items()]
    print_table("One guarded call that does nothing", ("Case", "Time"), *rows)


async def _time_chain(calls, rounds):
    """Runs in the host, on the live plugin's chain with its real subscribers."""
    import asyncio
    import statistics
    import time

    from usr.plugins.memory_hardening.helpers.host import entry

    runtime = entry.plugin().runtime

    async def nothing():
        pass

    async def one_round(linger):
        settings, seconds = runtime.settings(), 0
        for _ in range(calls // 100):
            began = time.perf_counter()
            for _ in range(100):
                await runtime.memory.run("default", settings, nothing, deadline=5, charge=True, linger=linger)
            seconds += time.perf_counter() - began
            await asyncio.sleep(0)  # Lets the loop drop the cancelled timers, as it would between recalls.
        return seconds / calls

    cases = {"Guard chain, as a recall passes it": True, "Guard chain, cancelling at the deadline": False}
    return {
        case: statistics.median([await one_round(linger) for _ in range(rounds)])
        for case, linger in cases.items()
    }
