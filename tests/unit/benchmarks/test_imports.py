"""Benchmarks run seldom, so a rename can break one unseen."""

from importlib import import_module
from pkgutil import walk_packages

import benchmarks

RUN_BY_ANOTHER_PYTHON = ("benchmarks.hindsight_client", "benchmarks.reranker", "inside", "__main__")


def test_every_benchmark_can_be_imported():
    names = [found.name for found in walk_packages(benchmarks.__path__, "benchmarks.")]
    modules = [import_module(name) for name in names if not name.endswith(RUN_BY_ANOTHER_PYTHON)]

    assert "benchmarks.soak.rig" in {module.__name__ for module in modules}
