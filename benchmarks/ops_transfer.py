"""Export and import at two sizes: python -m benchmarks.ops_transfer [--sizes 10000 100000]

Time is that of the whole command, less Python's start. Heap figures come from a second, traced run.
"""

import argparse
import json
import random
import tracemalloc
from contextlib import closing, redirect_stdout
from io import StringIO
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from helpers.cli.main import main as command_line
from helpers.store.environment import Environment, Policy
from helpers.store.store import Store
from helpers.store.transfer import export_lines, import_file
from helpers.store.transfer.reader import Records
from helpers.store.transfer.source import Reading

WORDS = [f"word{number}" for number in range(5000)]


def write_memories(path, count):
    words = random.Random(count)
    with path.open("w") as file:
        for number in range(count):
            key = f"m{number:09}"
            metadata = {"area": "main", "timestamp": "2026-03-01T12:00:00+00:00", "id": key}
            record = {"id": key, "text": " ".join(words.choices(WORDS, k=25)), "metadata": metadata}
            print(json.dumps(record), file=file)


def seconds(root, *arguments):
    started = perf_counter()
    try:
        with redirect_stdout(StringIO()):
            command_line([*map(str, arguments), "--a0", str(root)])
    except SystemExit as end:
        assert not end.code
    return perf_counter() - started


def peak_bytes(items):
    """While every item of `items()` is made and dropped."""
    tracemalloc.start()
    for _ in items():
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure(count):
    with TemporaryDirectory() as scratch:
        root, given, exported = Path(scratch), Path(scratch, "in.jsonl"), Path(scratch, "out.jsonl")
        (root / "usr/memory").mkdir(parents=True)
        write_memories(given, count)
        figures = {
            "import, s": seconds(root, "import", given),
            "export, s": seconds(root, "export", exported),
        }
        assert exported.read_bytes().split() == given.read_bytes().split()
        figures["file, MB"] = given.stat().st_size / 1e6
        with given.open("rb") as file:
            figures["heap to read the file, MB"] = peak_bytes(lambda: iter(Records(file, Reading()))) / 1e6
        env = Environment(lambda: Policy.under(root))
        with closing(Store("default", root / "usr/memory/default", env, read_only=True)) as store:
            assert len(store) == count
            figures["heap to export a loaded store, MB"] = peak_bytes(lambda: export_lines(store)) / 1e6
        with closing(Store("new", root / "usr/memory/new", env)) as store, given.open("rb") as file:
            tracemalloc.start()
            import_file(store, file, secrets=None)
            held, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
        return figures | {
            "heap of the store, MB": held / 1e6,
            "heap to import, above that, MB": (peak - held) / 1e6,
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=(10_000, 100_000))
    few, many = parser.parse_args().sizes
    measure(100)
    small, large = measure(few), measure(many)
    print(f"| | {few:,} | {many:,} | Ratio |\n|---|---|---|---|")
    for name in small:
        print(f"| {name} | {small[name]:.3g} | {large[name]:.3g} | {large[name] / small[name]:.1f} |")


if __name__ == "__main__":
    main()
