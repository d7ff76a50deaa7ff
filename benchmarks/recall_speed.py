"""A whole recall in large stores: the working tree against stock, in one host."""

from random import Random
from statistics import median

from benchmarks import patches_inside as inside
from benchmarks.measure import print_table, real_hosts
from benchmarks.patches import SIDES, long_chat, on_each_side, paragraphs_of
from benchmarks.recall_turns import SETTINGS, local_embedder

QUESTIONS = 15
ROUNDS = 2


def print_speed(store, model, sizes):
    """`store` is padded with its own texts under random vectors. Each chat has a long history."""
    with real_hosts() as lend, lend() as host:
        host.start(embedder=local_embedder(model), settings=SETTINGS | {"recall_deadline_sec": 60})
        paragraphs = paragraphs_of(host.root)
        cases = Random(0).sample(store.cases, QUESTIONS)
        chats = [long_chat(paragraphs, number, "Done.", case.message) for number, case in enumerate(cases)]
        rows = [_row(host, store.memories[:size], size, chats) for size in sizes]
    print_table("A whole recall, median", ["Memories", "stock", "working", "Ratio"], *rows)


def _row(host, memories, size, chats):
    host.call(inside.fill, memories, ["main"], size - len(memories), timeout=1800)
    seconds = {side: [] for side in SIDES}
    for _ in range(ROUNDS):
        for side, recalled in on_each_side(
            host, lambda: host.call(inside.recall, chats, timeout=1800)
        ).items():
            seconds[side] += [took for _, took in recalled[1:]]  # The first loads the store.
    stock, plugin = (median(seconds[side]) for side in SIDES)
    return f"{size:,}", f"{stock * 1e3:.0f} ms", f"{plugin * 1e3:.0f} ms", f"{plugin / stock:.2f}"
