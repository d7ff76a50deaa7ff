"""Snapshots under nonstop writes, while the writer and the snapshot are killed at random."""

import argparse
import multiprocessing
import random
import shutil
import time
import zlib
from collections import Counter
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measure import hardware, print_table
from helpers.store.backup import restore
from helpers.store.backup.take import take
from helpers.store.environment import Environment, StorePolicy
from helpers.store.records import Embedded, Model, Record
from helpers.store.snapshots.checks import Verifier
from helpers.store.snapshots.destination import Destination, name_of
from helpers.store.store import Store

MODEL = Model("bench", "instant")
LIVE = 500
PROCESSES = multiprocessing.get_context("fork")


def text(step):
    return f"Memory {step}: " + "of some length " * 25


def vector(step):
    return np.random.default_rng(zlib.crc32(text(step).encode())).standard_normal(384, np.float32)


def environment(root):
    policy = StorePolicy.under(root)
    return Environment(lambda: policy)


def open_store(root):
    return closing(Store("default", root / "usr/memory/default", environment(root)))


def write(root, acknowledged, checking):
    """Each step adds a memory and deletes an old one, so the last step tells all that a store must hold."""
    with open_store(root) as store:
        for step in count(max(map(int, store.all()), default=0) + 1):
            embedded = Embedded.of(MODEL, [vector(step)], 1)
            store.commit([Record(str(step), text(step))], [str(step - LIVE)], embedded)
            acknowledged.value = step
            if step % 100 == 0:
                store.checkpoint()
            time.sleep(0.003)
            while checking.value:  # No snapshot runs then, and the history stays small enough to compare.
                time.sleep(0.001)


def snapshot(root):
    take(root / "volume", {"default": root / "usr/memory/default"}, root / "none", environment(root), 2**30)


def restores_whole(path, least, empty):
    """Into an empty folder: each step up to at least `least`, with its vectors and history."""
    source = restore.choose(path)
    [outcome] = restore.restore(source, None, empty / "usr", lambda _: open_store(empty), preview=False)
    with open_store(empty) as store:
        last = max(map(int, store.all()), default=0)
        steps = range(max(1, last - LIVE + 1), last + 1)
        whole = {key: found.text for key, found in store.all().items()} == {str(n): text(n) for n in steps}
        whole = whole and all(
            np.allclose(np.frombuffer(store.vector_of(str(n)), np.float32), vector(n)) for n in steps
        )
        whole &= {record.id for record, _ in store.everything_held()} == set(map(str, range(1, last + 1)))
    shutil.rmtree(empty)
    return (
        whole
        and last >= least
        and not (outcome.error or Verifier(source.destination).faults(source.manifest))
    )


def started(target, *arguments):
    process = PROCESSES.Process(target=target, args=arguments, daemon=True)
    process.start()
    return process


def run(root, wanted, rng):
    acknowledged, destination = PROCESSES.RawValue("q", 0), Destination(root / "volume")
    checking = PROCESSES.RawValue("b", False)
    new_writer = partial(started, write, root, acknowledged, checking)
    writer, tally, seen, usual = new_writer(), Counter(), set(), 0.05
    while tally["counted"] < wanted:
        resumed, checking.value = acknowledged.value, False
        while acknowledged.value == resumed:
            assert writer.is_alive(), "the writer has failed"
            time.sleep(0.001)
        least, begun = acknowledged.value, time.perf_counter()
        remains = {*destination.data.glob("scratch/*")}
        victims = rng.choice([(), ("snapshot",), ("writer",), ("snapshot", "writer")])
        processes = {"snapshot": started(snapshot, root), "writer": writer}
        if victims:
            time.sleep(rng.uniform(0, usual))
        for name in victims:
            processes[name].kill()
        processes["snapshot"].join()
        checking.value = True
        usual = usual if victims else time.perf_counter() - begun
        tally["cut"] += (code := processes["snapshot"].exitcode) < 0
        tally["cut in mid-copy"] += code < 0 and bool({*destination.data.glob("scratch/*")} - remains)
        tally["failed"] += code > 0
        if "writer" in victims:
            writer.join()
            writer, tally["writer kills"] = new_writer(), tally["writer kills"] + 1
        for manifest in destination.snapshots():
            if manifest.number not in seen:
                seen.add(manifest.number)
                tally["failed" if manifest.errors else "counted"] += 1
                tally["cut late"] += code < 0
                path = destination.path / name_of(manifest)
                tally["whole"] += not manifest.errors and restores_whole(path, least, root / "empty")
    writer.kill()
    writer.join()
    verifier = Verifier(destination)
    tally["damaged at the end"] = sum(bool(verifier.faults(each)) for each in destination.snapshots())
    return tally, acknowledged.value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snapshots", type=int, default=100)
    parser.add_argument("--folder", help="where to work, such as a file system without shared memory")
    options = parser.parse_args()
    with TemporaryDirectory(dir=options.folder) as scratch:
        tally, writes = run(Path(scratch), options.snapshots, random.Random(1))
    rows = {
        "Acknowledged writes": writes,
        "Kills of the writer": tally["writer kills"],
        "Snapshots killed": tally["cut"],
        "Of those, with an unfinished copy on the disk": tally["cut in mid-copy"],
        "Of those, finished and published before the kill": tally["cut late"],
        "Snapshots that reported a failure": tally["failed"],
        "Snapshots that count": tally["counted"],
        "Of those, restored whole": tally["whole"],
        "Damaged among those kept at the end": tally["damaged at the end"],
    }
    print_table(f"Kills ({hardware()})", ["", "Count"], *([name, f"{n:,}"] for name, n in rows.items()))
    raise SystemExit(tally["whole"] != tally["counted"] or tally["damaged at the end"] > 0)


if __name__ == "__main__":
    main()
