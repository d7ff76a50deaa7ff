"""Review in the real host with all-MiniLM-L6-v2: what it finds among 10,000 memories, and what turns pay."""

import argparse
import json
import statistics
import sys
import time
from collections import Counter
from itertools import cycle
from pathlib import Path

from benchmarks import recall_data, review_data
from benchmarks.measure import hardware, paired_ratio, print_table, real_hosts
from benchmarks.recall_turns import SETTINGS, local_embedder
from tests.harness import eventually

ROUNDS, TURNS = 12, 4


def ask(host, action, **fields):
    answer = host.post("memories", {"action": action, **fields}).json()
    if not answer["ok"]:
        raise RuntimeError(answer["error"])
    return answer


def fill(host, texts):
    lines = (
        json.dumps({"id": f"m{n}", "text": text, "metadata": {"area": "main"}})
        for n, text in enumerate(texts)
    )
    host.write("usr/review.jsonl", "\n".join(lines))
    host.seed("The store is open.")
    host.call(_import, str(host.root / "usr/review.jsonl"))
    while host.stats()["stores"]["default"]["waiting_for_vectors"]:
        time.sleep(1)


def _import(path):
    from usr.plugins.memory_hardening.helpers.host import entry
    from usr.plugins.memory_hardening.helpers.store.transfer import import_file

    with open(path, "rb") as file:  # noqa: PTH123
        import_file(entry.plugin().stores.find("default"), file, secrets=None)


def turn_seconds(host, question):
    chat = host.chat()
    turn = chat.say(question)
    if not turn.clean:
        raise RuntimeError(f"A turn failed: {turn.error}")
    chat.remove()
    host.provider.forget_requests()
    return turn.seconds


def time_turns(host, questions):
    """Each round asks the same with and without a review, which is by then at another stage each time."""
    seconds = {True: [], False: []}
    for number in range(ROUNDS):
        asked = [next(questions) for _ in range(TURNS)]
        for reviewing in (True, False) if number % 2 else (False, True):
            if reviewing:
                while ask(host, "review")["share"] < 0.8 * number / ROUNDS:
                    time.sleep(0.02)
            seconds[reviewing] += [turn_seconds(host, question) for question in asked]
            if reviewing and ask(host, "proposals")["state"] != "running":
                raise RuntimeError("The review ended before the turns did.")
            ask(host, "stop_review")
    return seconds[True], seconds[False]


def review(host):
    started = time.monotonic()
    ask(host, "review")
    while (answer := ask(host, "proposals", limit=1))["state"] != "done":
        time.sleep(0.1)
    seconds, offsets = time.monotonic() - started, range(0, answer["count"], 100)
    return seconds, [
        each for at in offsets for each in ask(host, "proposals", offset=at, limit=100)["proposals"]
    ]


def report(texts, planted, seconds, proposals):
    groups = [(each["kind"], {memory["text"] for memory in each["memories"]}) for each in proposals]
    found = Counter(change for change, *pair in planted if any(group.issuperset(pair) for _, group in groups))
    labelled = sum(
        any(kind == "duplicate" and group.issuperset(pair) for kind, group in groups) for _, *pair in planted
    )
    kinds = Counter(kind for kind, _ in groups)
    tickets = sum(any(text.startswith("Ticket OPS-") for text in group) for _, group in groups)
    print_table(
        f"Review of {len(texts):,} memories ({hardware()})",
        ["Figure", "Value"],
        ["Planted near-duplicates proposed", f"{found.total()} of {len(planted)}"],
        *(
            [f"- {change}", f"{found[change]} of {n}"]
            for change, n in Counter(one[0] for one in planted).items()
        ),
        ["Of those, labelled as near-duplicates", str(labelled)],
        [
            "All proposals",
            f"{kinds['duplicate']:,} near-duplicates, {kinds['contradiction']:,} contradictions",
        ],
        ["Proposals among the 400 tickets", str(tickets)],
        ["Time, with no chat at work", f"{seconds:.1f} s"],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--part", choices=recall_data.CONVERSATIONS, default="report")
    parser.add_argument("--size", type=int, default=review_data.SIZE)
    options = parser.parse_args()
    if absence := recall_data.absence(options.data):
        sys.exit(absence)
    texts, planted = review_data.memories(options.data, options.part, options.size)
    talk = recall_data.conversation(options.data, recall_data.CONVERSATIONS[options.part][0])
    questions = cycle(case.message for case in talk.cases)
    with real_hosts() as lend, lend() as host:
        memory = {"memory_memorize_enabled": False}
        host.start(settings=SETTINGS, memory=memory, embedder=local_embedder("all-MiniLM-L6-v2"))
        eventually(lambda: not host.tasks("Background"), timeout=300)
        fill(host, texts)
        for _ in range(TURNS):
            turn_seconds(host, next(questions))
        time.sleep(1)  # A review makes way for that long after a turn.
        report(texts, planted, *review(host))
        beside, alone = time_turns(host, questions)
    print_table(
        f"{len(alone)} turns each",
        ["Median alone", "Median beside a review", "Ratio of totals"],
        [
            *(f"{1000 * statistics.median(each):.0f} ms" for each in (alone, beside)),
            "{:.3f} ± {:.3f}".format(*paired_ratio(beside, alone)),
        ],
    )


if __name__ == "__main__":
    main()
