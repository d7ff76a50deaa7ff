"""What Hindsight adds to a turn of the real host with an instant model: retaining, hanging, and paused."""

import argparse
import os
import time
from contextlib import closing
from statistics import median

from tests.harness import HostPool, answer, eventually, real_installation
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import start_apart
from tests.services.rig import plugin_settings, prefixed

DEADLINE = 2.2
ANSWER = "The firing schedule is set, and here is why each of its steps is there. " * 12


def time_our_hooks():
    """In the host: adds up the time from entering each of retain's hooks until the turn goes on."""
    import inspect
    import time

    from usr.plugins.memory_hardening.helpers.host import entry

    area = entry.plugin().hindsight
    area.spent = {}

    def timed(name, hook):
        def add(started):
            area.spent[name] = area.spent.get(name, 0) + time.perf_counter() - started

        async def finish(result, started):
            await result
            add(started)

        def call(*args, **kwargs):
            started = time.perf_counter()
            result = hook(*args, **kwargs)
            return finish(result, started) if inspect.isawaitable(result) else add(started)

        return call

    for name in ("turn_starting", "history_added", "turn_ended"):
        setattr(area, f"on_{name}", timed(name, getattr(area, f"on_{name}")))


def take_times():
    from usr.plugins.memory_hardening.helpers.host import entry

    area = entry.plugin().hindsight
    spent, area.spent = area.spent, {}
    return spent


def turn(host, number):
    chat = host.chat()
    result = chat.say(f"Plan firing number {number} for the stoneware, please.", answer(ANSWER))
    assert result.clean
    host.wait_for_memorize()
    chat.remove()
    return result.seconds


def retain(stock, host, rounds):
    host.configure(prefixed(recall_enabled=False, memory_mode="context"))
    plain, hooks, without, retaining = [], [], [], []
    for number in range(rounds):
        plain.append(turn(stock, number))
        host.configure(prefixed(enabled=False))
        without.append(turn(host, number))
        host.configure(prefixed(enabled=True))
        host.call(take_times)
        retaining.append(turn(host, number))
        spent = host.call(take_times)
        hooks.append(sum(spent.values()))
        eventually(lambda: not host.post("hindsight", {"action": "list"}).json()["items"])
    show("stock turn", plain)
    show("turn with the plugin, Hindsight off", without)
    show("turn that retains", retaining)
    show("inside retain's hooks", hooks)
    print(f"retain adds {median(hooks) / median(plain):.2%} of a stock turn")


def hang(host, proxy, rounds):
    host.configure(
        prefixed(recall_enabled=True, memory_mode="hybrid") | {"per_subdir_breaker_enabled": False}
    )
    proxy.hang()
    without, hanging = compare(host, max(3, rounds // 4))
    show("turn while the server hangs", hanging)
    print(f"the slowest is {max(hanging) - median(without):.3f} s later than without (deadline {DEADLINE} s)")

    host.configure({"per_subdir_breaker_enabled": True, "per_subdir_breaker_cooldown_sec": 3600})
    for number in range(2):
        turn(host, number)
    before = len(proxy.seen("/recall"))
    without, paused = compare(host, rounds)
    assert len(proxy.seen("/recall")) == before
    show("turn with Hindsight off", without)
    show("turn with the breaker open", paused)
    print(f"breaker open: {median(paused) / median(without):.3f}x")


def compare(host, rounds):
    times = {False: [], True: []}
    for number in range(rounds):
        for enabled in (False, True) if number % 2 else (True, False):
            host.configure(prefixed(enabled=enabled))
            times[enabled].append(turn(host, number))
    host.configure(prefixed(enabled=True))
    return times[False], times[True]


def show(name, seconds):
    print(f"{name}: median {median(seconds) * 1000:.1f} ms, slowest {max(seconds) * 1000:.1f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    rounds, started = parser.parse_args().rounds, time.monotonic()
    with (
        FaultProxy(start_apart(os.getpid())) as proxy,
        closing(HostPool(lean=False)) as pool,
        pool.lend(real_installation()) as stock,
        pool.lend(real_installation()) as host,
    ):
        stock.start(plugin=False)
        host.allow_port(proxy.port)
        host.start(settings=plugin_settings(proxy.url, recall_deadline_ms=int(DEADLINE * 1000)))
        for number in range(2):
            turn(stock, number)
            turn(host, number)
        host.call(time_our_hooks)
        retain(stock, host, rounds)
        hang(host, proxy, rounds)
    print(f"took {time.monotonic() - started:.0f} s")


if __name__ == "__main__":
    main()
