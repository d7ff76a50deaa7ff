"""Queues a backlog, then watches the plugin's memory while a server takes it."""

import argparse
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

import psutil

from helpers.hindsight.retain.retainer import TURN_CONTEXT
from tests.services.bank import Inspector
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import start_apart
from tests.services.rig import Rig, prefixed

MEGABYTE = 2**20
MOST_GROWTH_MB = 10


def queue(folder, url, saved, count):
    async def fill(parts):
        workspace, retainer = rig.workspace(), parts.retainer
        texts = (f"User: Turn {number}: " + "the kiln is hot. " * 60 for number in range(count))
        items = [retainer.item(workspace, "turn", "chat", text, TURN_CONTEXT) for text in texts]
        retainer.queue(parts.banks.target(workspace), items)

    with closing(Rig(folder, url)) as rig:
        rig.configure(saved | prefixed(enabled=False))
        rig.backend.submit(fill).result()


def drain(rig, count, forget=lambda: None):
    rig.tool("retain", content="The first item opens the connection.", async_mode=False)
    rig.backend.stop()
    # In another process, so that memory freed after queueing cannot hide what draining takes.
    with ProcessPoolExecutor(1, get_context("spawn")) as other:
        other.submit(queue, rig.folder, rig.settings.hindsight_base_url, rig.saved, count).result()
    rig.configure(enabled=False)
    rig.restart()
    while not (figures := rig.backend.snapshot()["outbox"]):
        time.sleep(0.05)
    print(
        f"queued {figures['queued']:,} items, {figures['size_bytes'] / MEGABYTE:.1f} MB on disk", flush=True
    )
    assert figures["queued"] == count

    process, started = psutil.Process(), time.monotonic()
    memory = [process.memory_info().rss / MEGABYTE]
    rig.configure(enabled=True)
    while left := figures["queued"] + figures["sent"]:
        time.sleep(0.5)
        rig.seen.clear()
        forget()
        memory.append(process.memory_info().rss / MEGABYTE)
        figures = rig.backend.snapshot()["outbox"]
        if len(memory) % 120 == 0:
            print(f"{left:,} left, {memory[-1]:.1f} MB resident", flush=True)
    print(f"drained in {time.monotonic() - started:.0f} s; the file is {figures['size_bytes'] // 1024} KB")
    half = max(memory[: len(memory) // 2])
    print(
        f"resident MB: {memory[0]:.1f} at the start, peak {half:.1f} by half time, {max(memory):.1f} in all"
    )
    assert max(memory) - memory[0] < MOST_GROWTH_MB


def against_real_server(folder, count):
    url = start_apart(os.getpid(), bulk=True)
    with closing(Rig(folder, url)) as rig, Inspector(url) as server:
        drain(rig, count)
        return server.ask("GET", rig.bank(), "documents", params={"limit": 1})["total"] - 1


def against_script(folder, count):
    accepted = 0

    def forget():
        nonlocal accepted
        requests, script.requests = script.requests, []
        accepted += sum(request.matches("/memories") for request in requests)

    with FaultProxy() as script, closing(Rig(folder, script.url)) as rig:
        script.answer(body={"overrides": {}, "success": True, "operation_id": "", "status": "completed"})
        drain(rig, count, forget)
        forget()
    return accepted - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000)
    parser.add_argument("--scripted", action="store_true", help="use a server that stores nothing, at once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        taken = (against_script if options.scripted else against_real_server)(Path(folder), options.items)
    print(f"the server has {taken:,} of {options.items:,}")
    raise SystemExit(taken != options.items)


if __name__ == "__main__":
    main()
