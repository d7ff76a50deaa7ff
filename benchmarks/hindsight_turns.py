"""What Hindsight adds to a turn of the real host with an instant model: retaining, hanging, and paused."""

import argparse
import os
from statistics import median

from tests.harness import answer, eventually
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import start_apart
from tests.services.rig import plugin_settings, prefixed

from .measure import hardware, paired_ratio, real_hosts

DEADLINE_MS = 2200
HANGING_TURNS = 6
PROJECTS = {
    "off": prefixed(enabled=False),
    "retains": prefixed(
        recall_enabled=False, handoff_enabled=False, pages_enabled=False, memory_mode="context"
    ),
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


def connected(host, proxy, projects, **options):
    """Starts `host` with each project's settings, and has a first turn load its store."""
    host.allow_port(proxy.port)
    host.start(**options)
    for project in projects:
        own = {"bank_scope": "agent", "recall_deadline_ms": DEADLINE_MS}
        settings = plugin_settings(proxy.url, handoff_enabled=True, pages_enabled=True, **own)
        host.configure(settings | PROJECTS[project], project=project)
        turn(host, project, "zero")
    return host


def retain(lend, rounds):
    with lend() as stock:
        turn(stock.start(plugin=False), "off", "zero")
        plain = [turn(stock, "off", number) for number in range(rounds)]
    retaining, hooks = [], []
    with FaultProxy(start_apart(os.getpid())) as proxy, lend() as host:
        connected(host, proxy, ["retains"]).call(time_our_hooks)
        for number in range(rounds):
            eventually(lambda: not host.post("hindsight", {"action": "list"}).json()["items"])
            retaining.append(turn(host, "retains", number))
            hooks.append(host.call(take_times))
        eventually(lambda: len(proxy.seen(b"Plan firing")) == rounds + 1)
    show("stock turn", plain)
    show("turn with the whole plugin, retaining", retaining)
    for name in hooks[0]:
        show(f"  in {name}", [spent[name] for spent in hooks])
    added = median(sum(spent.values()) for spent in hooks)
    share = f"{added / median(plain):.2%} of a stock turn (required: at most 1%)"
    print(f"retain holds the turn for {added * 1000:.1f} ms, {share}")


def hang(lend, rounds):
    with FaultProxy() as proxy, lend() as host:
        proxy.hang()
        # Memorizing comes after the turn, and waiting for it would only double the run's length.
        connected(host, proxy, ["off", "pauses", "waits"], memory={"memory_memorize_enabled": False})
        hanging = [turn(host, "waits", number) for number in range(min(rounds, HANGING_TURNS))]
        turn(host, "pauses", "one")
        before, times = len(proxy.seen("/recall")), {"off": [], "pauses": []}
        for number in range(rounds):
            for project in sorted(times, reverse=bool(number % 2)):
                times[project].append(turn(host, project, number))
        assert len(proxy.seen("/recall")) == before
    show("turn with Hindsight off", times["off"])
    show("turn while the server hangs", hanging)
    show("turn with the breaker open", times["pauses"])
    late, limit = max(hanging) - median(times["off"]), DEADLINE_MS / 1000 + 0.2
    print(f"server hangs: the slowest turn is {late:.2f} s later (required: at most {limit:.1f} s)")
    ratio, error = paired_ratio(times["pauses"], times["off"])
    print(f"breaker open: {ratio:.3f}x ± {error:.3f} (required: at most 1.05x)")


def show(name, seconds):
    print(f"{name}: median {median(seconds) * 1000:.1f} ms, slowest {max(seconds) * 1000:.1f} ms", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", choices=("retain", "hang"))
    parser.add_argument("--rounds", type=int, help="12 for retain, 40 for hang")
    options = parser.parse_args()
    case, rounds = {"retain": (retain, 12), "hang": (hang, 40)}[options.case]
    print(hardware())
    with real_hosts() as lend:
        case(lend, options.rounds or rounds)


if __name__ == "__main__":
    main()
