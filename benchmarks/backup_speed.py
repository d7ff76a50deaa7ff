"""A snapshot of a large store on the real host: its time, and that of the turns meanwhile."""

import argparse
import os
import random
import shutil
import sqlite3
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from statistics import mean, median

import numpy as np

from benchmarks import guards_turns
from benchmarks.measure import hardware, paired_ratio, print_table, real_hosts
from benchmarks.store import QUIET
from helpers.core.sqlite import connect
from helpers.guards.right_of_way import QUIET_SECONDS
from helpers.store.environment import Environment, StorePolicy
from helpers.store.folder import sync
from helpers.store.records import Embedded, Record
from helpers.store.store import Store
from tests.harness import eventually


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def fill(host, size):
    """Memories of about 400 characters, with random vectors."""
    rng, policy = np.random.default_rng(1), StorePolicy.under(host.root)
    with closing(Store("default", host.store_dir("default"), Environment(lambda: policy))) as store:
        model, metadata = store.serving_model(), {"area": "main", "timestamp": "2026-01-01 12:00:00"}
        for first in range(0, size, 10_000):
            words = rng.zipf(1.3, (min(10_000, size - first), 60)) % 20_000
            records = [
                Record(f"m{first + at:09d}", " ".join(f"word{n}" for n in row), metadata)
                for at, row in enumerate(words.tolist())
            ]
            store.commit(records, (), Embedded.of(model, rng.normal(size=(len(words), 384)), len(words)))


def start(host, size):
    settings = {"backup_enabled": False, "recall_deadline_sec": 60}
    host.start(settings=QUIET | guards_turns.UNTHROTTLED | settings).seed(guards_turns.FACT)
    host.kill()
    fill(host, size)
    host.boot()
    for _ in range(5):
        guards_turns.finish(chat := host.chat(), chat.say(guards_turns.QUESTION))
    eventually(lambda: is_idle(host), timeout=120)


def is_idle(host):
    """The checkpoint and the keyword index are built in the background."""
    before = host.call(cpu_seconds)
    time.sleep(3)
    return host.call(cpu_seconds) - before < 0.3


def cpu_seconds():
    import time

    return time.process_time()


def snapshot(client):
    answer = client.post("backups", {"action": "backup"}).json()
    if not answer["ok"]:
        raise RuntimeError(answer["error"])


def copy_by_sqlite(ledger, copy):
    with closing(connect(ledger, writable=False)) as source, closing(sqlite3.connect(copy)) as target:
        target.execute("PRAGMA journal_mode=OFF")
        source.backup(target)


def measure(host, rounds):
    ledger, copy = host.store_dir("default") / ".hardening/ledger.db", host.usr / "copy"
    folder, client = host.usr / "memory_hardening/backups", host.client(login=True, csrf=True)
    found = defaultdict(list)

    rng = random.Random(1)

    def rest():
        time.sleep(QUIET_SECONDS)  # Or the snapshot would still be giving way to the turn before.

    def clear():
        shutil.rmtree(folder, ignore_errors=True)
        copy.unlink(missing_ok=True)
        os.sync()

    def turn(name, lead, beside=lambda: None):
        chat = host.chat()
        rest()
        with ThreadPoolExecutor(1) as pool:
            work = pool.submit(beside)
            time.sleep(lead)
            found["covered"] += [not work.done()] * (name == "meanwhile")
            found[name].append(guards_turns.recalled(done := chat.say(guards_turns.QUESTION)).seconds)
            work.result()
        guards_turns.finish(chat, done)

    for number in range(rounds):
        if number < 7:
            rest()
            found["copy"].append(timed(shutil.copyfile, ledger, copy))
            found["sync"].append(timed(sync, copy))
            clear()
            found["sqlite"].append(timed(copy_by_sqlite, ledger, copy))
            clear()
            found["snapshot"].append(timed(snapshot, client))
            found["unchanged"].append(timed(snapshot, client))
            clear()
        lead = rng.uniform(0.05, 0.8 * min(found["snapshot"]))  # A turn may meet any part of the snapshot.
        turn("alone", lead)
        turn("meanwhile", lead, lambda: snapshot(client))
        clear()
    return found, ledger.stat().st_size


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000)
    parser.add_argument("--rounds", type=int, default=25)
    options = parser.parse_args()
    with real_hosts() as lend, lend() as host:
        start(host, options.size)
        found, size = measure(host, options.rounds)
    copy, taken = median(map(sum, zip(found["copy"], found["sync"], strict=True))), median(found["snapshot"])
    by_sqlite = median(found["sqlite"])
    ratio, margin = paired_ratio(found["meanwhile"], found["alone"])
    print_table(
        f"{options.size:,} memories, a ledger of {size / 1e6:.0f} MB ({hardware()})",
        ["", "Seconds", "Ratio"],
        ["Copy of the ledger, synced", f"{copy:.2f}", ""],
        ["Snapshot, synced and checked", f"{taken:.2f}", f"{taken / copy:.2f}"],
        ["The copy without its sync", f"{median(found['copy']):.2f}", f"{taken / median(found['copy']):.2f}"],
        ["SQLite's backup API alone, synced", f"{by_sqlite:.2f}", f"{taken / by_sqlite:.2f}"],
        ["Snapshot of the unchanged store", f"{median(found['unchanged']):.2f}", ""],
        ["Turn", f"{mean(found['alone']):.3f}", ""],
        ["Turn during a snapshot", f"{mean(found['meanwhile']):.3f}", f"{ratio:.2f} ± {margin:.2f}"],
    )
    print(f"\n{sum(found['covered'])} of {options.rounds} turns began while their snapshot was under way.")


if __name__ == "__main__":
    main()
