"""How often the right memory reaches the chat model's prompt, in real turns on the real host.

make bench-recall DATA=folder ARGS="--part tune --sides working"
"""

import argparse
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from statistics import mean

from benchmarks import recall_data, recall_speed
from benchmarks.measure import hardware, print_table
from benchmarks.recall_turns import SIDES, run_side
from tests.harness import real_installation
from tests.harness.installation import LOCAL_MODEL, local_model_absence

OFF_TOPIC = "Off-topic"
# Ids are found always or rarely, so a few tickets tell as much as many questions.
SHARE_OF_SAMPLE = {"LoCoMo": 1, "PrefEval": 1, OFF_TOPIC: 1, "Tickets": 0.25}


def group_of(case):
    return case.row.partition(":")[0]


def sampled(stores, size):
    """The same cases on every side and in every run. Stores that no case needs are left out."""
    if not size:
        return stores
    kept = set()
    for group, share in SHARE_OF_SAMPLE.items():
        cases = [case for store in stores for case in store.cases if group_of(case) == group]
        kept.update(Random(0).sample(cases, min(len(cases), max(1, round(size * share)))))
    stores = [replace(store, cases=[case for case in store.cases if case in kept]) for store in stores]
    return [store for store in stores if store.cases]


def percentage(flags):
    return f"{mean(flags):.1%} ({sum(flags)}/{len(flags)})"


def figures(outcomes):
    groups = defaultdict(list)
    for outcome in outcomes:
        for name in {group_of(outcome.case), outcome.case.row}:
            groups[name].append(outcome)
    rows = {}
    for name, found in sorted(groups.items(), key=lambda item: (item[0].startswith(OFF_TOPIC), item[0])):
        if name.startswith(OFF_TOPIC):
            rows[f"{name}, got any memory"] = percentage([each.injected > 0 for each in found])
        else:
            rows[f"{name}, hits"] = percentage([each.hit for each in found])
            text, injected = mean(each.text for each in found), mean(each.injected for each in found)
            rows[f"{name}, characters of memories / with labels"] = f"{text:,.0f} / {injected:,.0f}"
    return rows


def print_hits(options):
    stores = sampled(recall_data.stores(options.data, options.part), options.sample)
    with ThreadPoolExecutor(options.jobs) as threads:
        outcomes = threads.map(partial(run_side, stores=stores, model=options.model), options.sides)
        columns = [figures(each) for each in outcomes]
    print_table(
        f"Recall with {options.model}, {options.part} part",
        ["Case", *options.sides],
        *([row, *(column[row] for column in columns)] for row in columns[0]),
    )


def parse(arguments):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", help="the folder that holds clones named locomo and PrefEval")
    parser.add_argument("--part", choices=recall_data.CONVERSATIONS, default="report")
    parser.add_argument("--model", default=LOCAL_MODEL, help="an embedding model in the Hugging Face cache")
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--sample", type=int, default=100, help="messages for each row; 0 for all")
    parser.add_argument("--jobs", type=int, default=2, help="sides that run at once")
    parser.add_argument("--only", choices=("hits", "speed"))
    parser.add_argument("--sizes", nargs="+", type=int, default=(10_000, 100_000), help="stores to time")
    options = parser.parse_args(arguments)
    if options.sample < 0 or min(options.jobs, *options.sizes) < 1:
        parser.error("--sample cannot be negative, and --jobs and --sizes must be at least 1")
    if not options.data:
        parser.error(
            "name the folder that holds clones of snap-research/locomo and amazon-science/PrefEval: "
            "make bench-recall DATA=folder"
        )
    options.data = Path(options.data).expanduser()
    return options


def main(arguments):
    options = parse(arguments)
    absence = recall_data.absence(options.data) or real_installation().absence
    if absence := absence or local_model_absence(options.model):
        sys.exit(f"Cannot run: {absence}")
    print(hardware())
    if options.only != "speed":
        print_hits(options)
    if options.only != "hits":
        talk = recall_data.conversation(options.data, recall_data.CONVERSATIONS[options.part][0])
        recall_speed.print_speed(talk, options.model, options.sizes)


if __name__ == "__main__":
    main(sys.argv[1:])
