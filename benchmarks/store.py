"""The store's speed and safety on the real host, with and without the plugin."""

import argparse
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import median

from tests import limited_disk
from tests.harness import HostPool, real_installation

HERE = Path(__file__).parent
SIDES = {"stock": False, "plugin": True}
# Background rounds that would touch the stores between two measurements.
QUIET = {"health_probe_interval_sec": 86_400, "index_gc_max_entries": 100}
# Pins and snapshots are read under a store's lock or SQLite's, which a fork would inherit as held.
FORKABLE = QUIET | {"pins_budget_chars": 0, "backup_enabled": False}


def _call(folder, module, function, *arguments):
    import importlib
    import sys

    sys.path[:] = [*(entry for entry in sys.path if entry != folder), folder]
    return getattr(importlib.import_module(module), function)(*arguments)


def inside(host, module, function, *arguments):
    return host.call(_call, str(HERE / "store_inside"), module, function, *arguments, timeout=3600)


def row(title, stock, plugin, unit, note=""):
    print(f"{title:<52}{stock:>10,.2f}{plugin:>10,.2f} {unit:<3} {note}", flush=True)


def _median_load(host, source):
    return median(inside(host.restart(), "store_speed", "cold_load", source) for _ in range(3))


def speed(lend, options):
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as seed:
            found = {}
            for side, plugin in SIDES.items():
                with lend() as host:
                    host.start(plugin, settings=QUIET)
                    if not plugin:
                        inside(host, "store_speed", "seed", size)
                        shutil.copytree(host.store_dir("bench"), seed, dirs_exist_ok=True)
                    else:
                        shutil.copytree(seed, host.store_dir("bench"))
                        adoption = inside(host, "store_speed", "adopt")
                    loads = {source: _median_load(host, source) for source in ("disk", "cache")}
                    found[side] = loads | inside(host.restart(), "store_speed", "measure", plugin)
                    found[side] |= inside(host.restart(), "store_speed", "inserts", plugin)
        stock, ours = found.values()
        print(f"\n{size:,} memories{'stock':>{53 - len(f'{size:,}')}}{'plugin':>10}")
        for key, title, unit in (
            ("insert", "Insert, embedding excluded", "ms"),
            ("insert_whole", "Insert with an instant embedder behind the guards", "ms"),
            ("stall", "Worst loop stall: load, inserts, checkpoint", "ms"),
            ("disk", "Cold load from the disk, median of 3", "ms"),
            ("cache", "Cold load from the system's cache, median of 3", "ms"),
            ("resident", "Resident memory", "MB"),
        ):
            row(title, stock[key], ours[key], unit, f"stock/plugin {stock[key] / ours[key]:,.2f}")
        print(f"Bare synced commit {ours['bare']:.2f} ms; insert/bare {ours['insert'] / ours['bare']:.2f}")
        print(
            f"The store's own commit {ours['commit']:.2f} ms; commit/bare {ours['commit'] / ours['bare']:.2f}"
        )
        print("{} inserts during a checkpoint: median {:.1f} ms, worst {:.1f} ms".format(*ours["during"]))
        print(f"Checkpoint {ours['checkpoint']:,.0f} ms; ledger {ours['ledger']:,.0f} MB")
        print(f"First load (adoption) {adoption['load']:,.0f} ms, worst stall {adoption['stall']:,.0f} ms")
        print("Search in ms:", ", ".join(f"{name} {value:.2f}" for name, value in ours["search"].items()))


def real_model(lend, options):
    found = {}
    for side, plugin in SIDES.items():
        with lend() as host:
            host.start(plugin, settings=QUIET, embedder="local")
            found[side] = inside(host, "store_speed", "with_real_model", options.sizes, plugin)
    stock, ours = found.values()
    for size in map(str, options.sizes):
        row(
            f"Insert with MiniLM at {int(size):,}",
            stock[size],
            ours[size],
            "ms",
            f"{stock[size] / ours[size]:.1f}x",
        )


def safety(function):
    def run(lend, options):
        for side, plugin in SIDES.items():
            with lend() as host:
                host.start(plugin, settings=FORKABLE, embedder="local" if function == "models" else "http")
                count = options.kills if plugin else options.stock_kills
                print(
                    f"{function}, {side}:", inside(host, "store_safety", function, plugin, count), flush=True
                )

    return run


def switch_off(lend, options):
    with lend() as host:
        host.start(settings=QUIET)
        written = inside(host, "store_safety", "write_many", 1000)
        host.toggle(False)
        present = inside(host.restart(), "store_safety", "count_right", written)
        print(
            f"switch off, then stock: {present} of {len(written)} memories present, under their own vectors"
        )


CASES = {
    "speed": speed,
    "real-model": real_model,
    "kills": safety("kills"),
    "kills-limited-disk": safety("kills"),
    "failing-io": safety("failing_io"),
    "concurrency": safety("concurrency"),
    "models": safety("models"),
    "switch-off": switch_off,
}


def preloading(installation, folder, source, variables=""):
    """An interpreter whose C library can fail chosen calls, so that SQLite's own I/O is covered too."""
    python = Path(folder, f"python-{source.stem}")
    preload = f"LD_PRELOAD={limited_disk.compile_library(source, folder)}"
    python.write_text(f'#!/bin/sh\n{variables} {preload} exec {installation.python} "$@"\n')
    python.chmod(0o755)
    return replace(installation, python=python)


PRELOADED = {
    "failing-io": (HERE / "store_inside/failing_io.c",),
    "kills-limited-disk": (limited_disk.SOURCE, "LIMITED_DISK=mmap,sync LIMITED_PATHS='*/usr/memory*'"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"any of {', '.join(CASES)}; by default all")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--stock-kills", type=int, default=100)
    options = parser.parse_args()
    if unknown := set(options.cases) - CASES.keys():
        parser.error(f"there is no case {min(unknown)}")
    with tempfile.TemporaryDirectory() as folder, closing(HostPool(lean=False)) as pool:
        for case in options.cases or CASES:
            real = real_installation()
            installation = preloading(real, folder, *PRELOADED[case]) if case in PRELOADED else real
            CASES[case](lambda installation=installation: pool.lend(installation), options)


if __name__ == "__main__":
    main()
