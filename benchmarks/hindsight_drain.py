"""Queues a backlog during an outage, then watches the plugin's memory while a real server takes it."""

import argparse
import os
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from tests.services.bank import Inspector
from tests.services.hindsight_server import start_apart
from tests.services.rig import Rig

MEGABYTE = 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=10_000)
    count = parser.parse_args().items
    url, process = start_apart(os.getpid()), psutil.Process()
    with tempfile.TemporaryDirectory() as folder, closing(Rig(Path(folder), url)) as rig:
        rig.tool("retain", content="The first item opens the connection.", async_mode=False)
        rig.configure(enabled=False)
        for number in range(count):
            rig.chat().tell(f"Turn {number}: " + "the kiln is hot. " * 55)
            rig.seen.clear()
        rig.restart()
        while not (figures := rig.backend.snapshot()["outbox"]):
            time.sleep(0.05)
        print(
            f"queued {figures['queued']:,} items, {figures['size_bytes'] / MEGABYTE:.1f} MB on disk",
            flush=True,
        )

        memory, started, cpu = [process.memory_info().rss], time.monotonic(), time.process_time()
        rig.configure(enabled=True)
        while left := figures["queued"] + figures["sent"]:
            time.sleep(0.5)
            rig.seen.clear()
            memory.append(process.memory_info().rss)
            figures = rig.backend.snapshot()["outbox"]
            if len(memory) % 120 == 0:
                print(f"{left:,} left, {memory[-1] / MEGABYTE:.1f} MB resident", flush=True)
        seconds, cpu = time.monotonic() - started, time.process_time() - cpu

        with Inspector(url) as server:
            stored = server.ask("GET", rig.bank(), "documents", params={"limit": 1})["total"] - 1
    print(f"stored {stored:,} documents, parked {figures['parked']}, in {seconds:.0f} s")
    print(f"plugin CPU: {cpu / count * 1000:.1f} ms an item; file: {figures['size_bytes'] / 1024:.0f} KB")
    start, half, peak = memory[0], max(memory[: len(memory) // 2]), max(memory)
    print(
        "resident MB: "
        + ", ".join(
            f"{name} {size / MEGABYTE:.1f}"
            for name, size in (("at the start", start), ("peak of the first half", half), ("peak", peak))
        )
    )
    raise SystemExit(stored != count)


if __name__ == "__main__":
    main()
