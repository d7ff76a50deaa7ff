"""What the benchmarks share: real hosts without the tests' shortcuts, and a table of figures."""

import os
import platform
import statistics
import sys
from contextlib import closing, contextmanager
from functools import partial

import psutil

from tests.harness import HostPool, real_installation


@contextmanager
def real_hosts():
    """Gives a function that lends a host, for use in `with`."""
    installation = real_installation()
    if installation.absence:
        sys.exit(f"Cannot run: {installation.absence}")
    with closing(HostPool(lean=False)) as pool:
        yield partial(pool.lend, installation)


def hardware():
    memory = psutil.virtual_memory().total / 2**30
    return f"{os.cpu_count()} cores, {memory:.0f} GB, {platform.system()} {platform.machine()}"


def print_table(title, header, *rows):
    print(f"\n## {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |", flush=True)


def paired_ratio(numerators, denominators):
    """The ratio of two totals that were measured in pairs, and the half-width of its 95% interval."""
    ratio = sum(numerators) / sum(denominators)
    residuals = [top - ratio * bottom for top, bottom in zip(numerators, denominators, strict=True)]
    error = statistics.stdev(residuals) / len(residuals) ** 0.5 / statistics.mean(denominators)
    return ratio, 1.96 * error
