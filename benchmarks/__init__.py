"""Benchmarks: stock and plugin in one run, on the real host. docs/benchmarks/ has the figures."""
