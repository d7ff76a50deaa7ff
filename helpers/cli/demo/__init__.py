"""`demo`: the same faults against the plugin and against plain FAISS, in a temporary folder."""

import time
from dataclasses import asdict
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ..command import Result, command

BASELINE = (
    "Plain FAISS is LangChain's FAISS store, saved in place after each write, with no guard around it.",
    "Agent Zero saves that way, but this is not Agent Zero: it has its own 30 s recall timeout, for one.",
    "The memories are generated, and a hash stands in for the embedding model. The plugin side is its real",
    "ledger, recovery, deadline, breakers and bulkhead. Every figure was measured in this run.",
)


@command("demo", needs_a0=False)
@click.option("--quick", is_flag=True, help="Small stores and short waits: a few seconds.")
def demo(quick: bool) -> Result:
    """Run kills, damage, a hanging embedder and a mass delete against the plugin and plain FAISS."""
    started = time.monotonic()
    _progress("Loading FAISS")
    trials = import_module(".trials", __package__)  # Late, or every command would wait for LangChain.
    with TemporaryDirectory(prefix="memory-hardening-demo-") as scratch:
        found = trials.Trials(Path(scratch), trials.QUICK if quick else trials.FULL, _progress).run()
    lines = ["", _columns("", "Plain FAISS", "Memory Hardening")]
    for trial in found:
        lines += ["", trial.title]
        lines += [_columns(f"  {row.label}", row.plain.shown, row.plugin.shown) for row in trial.rows]
    seconds, broken = time.monotonic() - started, [trial.name for trial in found if not trial.held]
    verdict = f"The plugin FAILED: {', '.join(broken)}." if broken else "The plugin lost nothing."
    lines += ["", *BASELINE, "", f"{verdict} This took {seconds:.0f} s, and its files are deleted."]
    data = {"baseline": " ".join(BASELINE), "seconds": seconds, "trials": [*map(asdict, found)]}
    return Result(lines, data, ok=not broken)


def _progress(step: str) -> None:
    click.echo(f"{step} ...", err=True)


def _columns(label: str, plain: str, plugin: str) -> str:
    return f"{label:<44}{plain:<28}{plugin}"
