"""Handler time of `stats` and `metrics` in the real Agent Zero: python -m benchmarks.ops_routes

Every store is loaded and has had a recall, so each has its breaker and its bucket. `metrics` reuses the text
of what has not changed, so a write, and the events of a write and a recall, come between any two calls.
"""

import argparse
from contextlib import closing
from statistics import median, quantiles

from tests.harness import HostPool, eventually, real_installation
from tests.scenarios.ops.support import BEARER, TOKEN_SET, give_library
from tests.services.fault_proxy import FaultProxy


async def fill(count):
    from plugins._memory.helpers.memory import Memory

    from usr.plugins.memory_hardening.helpers.host import entry

    runtime = entry.plugin().runtime
    for number in range(count):
        memory = await Memory.get_by_subdir(f"store{number:03}", preload_knowledge=False)
        await memory.insert_text(f"Fact number {number}.", {"area": "main"})
        await runtime.memory.run(
            memory.memory_subdir,
            runtime.settings(),
            lambda memory=memory: memory.search_similarity_threshold("fact", 3, 0.1),
            deadline=30,
        )


async def time_handlers(headers, rounds):
    """Elapsed and CPU seconds from the request to the finished response, with token check and serialising."""
    from time import perf_counter, thread_time

    import flask

    from helpers import api, files, modules
    from usr.plugins.memory_hardening.helpers.core.events import RecallEnded, Written
    from usr.plugins.memory_hardening.helpers.core.outcomes import Outcome
    from usr.plugins.memory_hardening.helpers.host import entry
    from usr.plugins.memory_hardening.helpers.store.records import Record

    class Empty(api.ApiHandler):
        async def process(self, input, request):
            return {}

    app, handlers = flask.Flask("benchmark"), {"empty": Empty}
    for name in ("stats", "metrics"):
        file = files.get_abs_path(f"usr/plugins/memory_hardening/api/{name}.py")
        (handlers[name],) = modules.load_classes_from_file(file, api.ApiHandler)
    times = {name: [] for name in handlers}
    plugin = entry.plugin()
    store = plugin.stores.stores.on_disk()["store000"]
    for _ in range(rounds):
        store.commit([Record(str(perf_counter()), "One more fact.")])
        plugin.events.emit(Written("stored", 0.02))
        plugin.events.emit(RecallEnded("native", store.name, Outcome.OK, 0.02))
        for name, handler in handlers.items():
            with app.test_request_context(headers=headers):
                started, cpu = perf_counter(), thread_time()
                response = await handler(app, None).handle_request(flask.request)
                times[name].append((perf_counter() - started, thread_time() - cpu))
                assert response.status_code == 200, response.data
    return times


def report(host, condition, rounds):
    for name, calls in host.call(time_handlers, BEARER, rounds).items():
        elapsed, cpu = zip(*calls, strict=True)
        figures = (median(elapsed), quantiles(elapsed, n=20)[-1], quantiles(cpu, n=20)[-1], elapsed[0])
        print(f"| {condition} | {name} |", *(f"{1000 * figure:.2f} |" for figure in figures))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stores", type=int, default=100)
    parser.add_argument("--rounds", type=int, default=300)
    options = parser.parse_args()
    with (
        closing(HostPool(lean=False)) as pool,
        pool.lend(real_installation()) as host,
        FaultProxy() as server,
    ):
        server.hang()
        host.allow_port(server.port)
        settings = {"hindsight_enabled": True, "hindsight_base_url": server.url, "recall_deadline_sec": 1}
        host.prepare(env=TOKEN_SET, settings=settings | {"index_gc_enabled": False})
        give_library(host)
        host.boot()
        host.seed("The staging database lives in Oslo.")
        host.call(fill, options.stores - 1, timeout=600)
        eventually(lambda: not any(one["checkpoint_lag_sec"] for one in host.stats()["stores"].values()))
        stats = host.stats()
        assert sum(one["loaded"] for one in stats["stores"].values()) == options.stores
        assert len(stats["per_subdir_breaker"]) >= options.stores - 1

        print("| Condition | Handler | Median, ms | p95, ms | p95 of CPU time, ms | First call, ms |")
        print("|---" * 6 + "|")
        report(host, "Healthy", options.rounds)
        host.provider.fail("embedding", "hang")
        host.chat().say("Where does the staging database live?")
        report(host, "Embedder and Hindsight hang", options.rounds)
        assert host.provider.hanging("embedding") and server.requests


if __name__ == "__main__":
    main()
