"""What Hindsight adds to a turn of the real host with an instant model: retaining, hanging, and paused."""

import argparse
import os
from contextlib import closing
from statistics import median

from tests.harness import HostPool, answer, eventually, real_installation
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import start_apart
from tests.services.rig import plugin_settings, prefixed

DEADLINE_MS = 2200
PROJECTS = {
    "off": prefixed(enabled=False),
    "retains": prefixed(recall_enabled=False, memory_mode="context"),
    "pauses": {"per_subdir_breaker_cooldown_sec": 3600},
    "waits": {"per_subdir_breaker_enabled": False},
}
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

    for name in ("turn_starting", "history_added", "tool_finished", "turn_ended"):
        setattr(area, f"on_{name}", timed(name, getattr(area, f"on_{name}")))


def take_times():
    from usr.plugins.memory_hardening.helpers.host import entry

    area = entry.plugin().hindsight
    spent, area.spent = area.spent, {}
    return spent


def turn(host, project, number):
    chat = host.chat(project)
    result = chat.say(f"Plan firing number {number} for the stoneware, please.", answer(ANSWER))
    assert result.clean
    host.wait_for_memorize()
    chat.remove()
    return result.seconds


def retain(stock, host, rounds):
    plain, without, retaining, hooks = [], [], [], []
    for number in range(rounds):
        plain.append(turn(stock, "off", number))
        without.append(turn(host, "off", number))
        host.call(take_times)
        retaining.append(turn(host, "retains", number))
        hooks.append(host.call(take_times))
        eventually(lambda: not host.post("hindsight", {"action": "list"}).json()["items"])
    show("stock turn", plain)
    show("turn with the plugin, Hindsight off", without)
    show("turn with the plugin, retaining", retaining)
    print(f"end to end, retaining adds {(median(retaining) - median(without)) / median(plain):.1%}")
    for name in hooks[0]:
        show(f"  in {name}", [spent[name] for spent in hooks])
    added = median(sum(spent.values()) for spent in hooks)
    print(f"retain holds the turn for {added * 1000:.1f} ms, {added / median(plain):.2%} of a stock turn")


def hang(host, proxy, rounds):
    proxy.hang()
    for number in range(2):
        turn(host, "pauses", number)
    before, times = len(proxy.seen("/recall")), {"off": [], "pauses": []}
    for number in range(rounds):
        for project in sorted(times, reverse=bool(number % 2)):
            times[project].append(turn(host, project, number))
    assert len(proxy.seen("/recall")) == before
    show("turn with Hindsight off", times["off"])
    show("turn with the breaker open", times["pauses"])
    print(f"breaker open: {median(times['pauses']) / median(times['off']):.3f}x")

    turn(host, "waits", "zero")
    hanging = [turn(host, "waits", number) for number in range(max(3, rounds // 4))]
    show("turn while the server hangs", hanging)
    print(f"the slowest is {max(hanging) - median(times['off']):.2f} s later than with Hindsight off")


def show(name, seconds):
    print(f"{name}: median {median(seconds) * 1000:.1f} ms, slowest {max(seconds) * 1000:.1f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=("retain", "hang"))
    parser.add_argument("--rounds", type=int, default=16)
    options = parser.parse_args()
    retains = options.case == "retain"
    with (
        # A server that hangs never gets a request, so that case needs none behind the proxy.
        FaultProxy(start_apart(os.getpid()) if retains else None) as proxy,
        closing(HostPool(lean=False)) as pool,
        pool.lend(real_installation()) as host,
    ):
        host.allow_port(proxy.port)
        host.start()
        for project, changes in PROJECTS.items():
            settings = plugin_settings(proxy.url, bank_scope="agent", recall_deadline_ms=DEADLINE_MS)
            host.configure(settings | changes, project=project)
        turn(host, "off", "zero")
        if not retains:
            hang(host, proxy, options.rounds)
            return
        with pool.lend(real_installation()) as stock:
            turn(stock.start(plugin=False), "off", "zero")
            turn(host, "retains", "zero")
            host.call(time_our_hooks)
            retain(stock, host, options.rounds)


if __name__ == "__main__":
    main()
