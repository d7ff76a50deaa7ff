"""What project memory costs a turn: matching pages, and the first turn in a long history."""

import argparse
import os
import random
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from helpers.hindsight.project.matching import Section, SectionIndex
from tests.harness import eventually
from tests.services.hindsight_server import start_apart
from tests.services.repository import Repo
from tests.services.rig import plugin_settings, prefixed

from .measure import hardware, paired_ratio, print_table, real_hosts

SIZES = (50, 50_000)


def matching():
    draw = random.Random(1)
    vocabulary = ["".join(draw.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(5000)]
    frequency = [1 / rank for rank in range(1, len(vocabulary) + 1)]

    def words(count):
        return " ".join(draw.choices(vocabulary, frequency, k=count))

    index, rows = SectionIndex([Section("Page", words(3), words(170)) for _ in range(200)]), []
    for count in (12, 280, 15_000):
        times = []
        for message in [words(count) for _ in range(300)]:
            started = time.perf_counter()
            index.match(message, 0.3, 3)
            times.append((time.perf_counter() - started) * 1000)
        figures = statistics.median(times), statistics.quantiles(times, n=100)[98], max(times)
        rows.append([f"{count:,} words", *(f"{figure:.2f} ms" for figure in figures)])
    print_table("Matching a message against 200 sections", ["Message", "Median", "p99", "Longest"], *rows)


def first_turn(host, project, repo, size):
    """In a new project with a new bank. Seeding is then called off, so that it cannot slow the next."""
    chat = host.chat(project)
    shutil.copytree(repo.path / ".git", host.usr / "projects" / project / ".git")
    host.configure(prefixed(git_ingest="message"))
    turn = chat.say(f"Why was job j{size - 1} retried too eagerly, in module m{(size - 1) % 97}?")
    assert f"Tune worker {size - 1} " in turn.prompts[0]
    host.configure(prefixed(git_ingest="none"))
    chat.remove()
    time.sleep(0.5)
    eventually(lambda: not any(map(host.stats()["hindsight"]["outbox"].get, ("queued", "sent"))), timeout=120)
    return turn.seconds


def first_turns(pairs):
    url, times = start_apart(os.getpid(), bulk=True), {size: [] for size in SIZES}
    with tempfile.TemporaryDirectory() as folder, real_hosts() as lend, lend() as host:
        repos = {size: Repo(Path(folder, str(size))).fill(size) for size in SIZES}
        host.allow_port(int(url.rpartition(":")[2]))
        settings = plugin_settings(url, handoff_enabled=True, recall_deadline_ms=2200)
        # Memorizing comes after the turn, and would run into the next one.
        host.start(settings=settings, memory={"memory_memorize_enabled": False})
        host.chat("warm").say("Load everything that a first turn loads.")
        for pair in range(pairs):
            for size in SIZES[:: 1 if pair % 2 else -1]:
                times[size].append(first_turn(host, f"p{pair}n{size}", repos[size], size))
    rows = [[f"{size:,}", f"{statistics.median(times[size]) * 1000:,.0f} ms"] for size in SIZES]
    print_table("The first turn in a repository", ["Commits", "Median turn"], *rows)
    ratio, error = paired_ratio(times[SIZES[1]], times[SIZES[0]])
    print(f"\n{SIZES[1]:,} commits against {SIZES[0]}: {ratio:.2f}x ± {error:.2f} (required: no more than 1)")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=6, help="0 leaves the first turns out")
    print(hardware())
    matching()
    if pairs := parser.parse_args().pairs:
        first_turns(pairs)
