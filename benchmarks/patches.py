"""Recall with and without the hot patches, on the real host with all-MiniLM-L6-v2.

python -m benchmarks.patches [exactness] [relevance] [speed] [search]
"""

import csv
import sys
from contextlib import closing
from pathlib import Path
from random import Random
from statistics import median

from benchmarks import patches_inside as inside
from tests.harness import HostPool, real_installation

with (Path(__file__).parent / "data" / "recall_cases.tsv").open(encoding="utf-8") as file:
    CASES = list(csv.DictReader(file, delimiter="\t"))
FACTS = [case["fact"] for case in CASES]
FOLLOW_UPS = [
    "What should I know about that?",
    "Anything to keep in mind?",
    "OK, go ahead.",
    "How do we handle it?",
]
OFF_TOPIC = [
    "What is the tallest mountain in Africa?",
    "Write a haiku about autumn leaves.",
    "Who won the football world cup in 1998?",
    "Explain how vaccines train the immune system.",
    "Convert twelve miles to kilometres.",
    "Suggest a name for a bakery.",
    "Why is the sky blue?",
    "Give me a riddle for children.",
    "Summarise the plot of Hamlet.",
    "Thanks, that was helpful!",
]
ONE_IN_TWENTY = ["solutions", *["main"] * 19]
SIDES = {"stock": False, "plugin": True}


def paragraphs_of(root):
    """Prose from the host's own Markdown files, in a seeded order."""
    files = (path for path in root.rglob("*.md") if "usr" not in path.relative_to(root).parts)
    found = {
        " ".join(part.split()) for path in files for part in path.read_text(errors="replace").split("\n\n")
    }
    found = sorted(text for text in found if 200 <= len(text) <= 600)
    Random(0).shuffle(found)
    return found


def long_chat(paragraphs, number, *newest):
    """About 10,000 characters on other subjects, then `newest`."""
    return [*Random(number).sample(paragraphs, 27), *newest]


def on_each_side(host, measure):
    results = {}
    for side, enabled in SIDES.items():
        host.toggle(enabled)
        results[side] = measure()
    return results


def exactness(host, stored, spare):
    host.call(inside.fill, stored, ONE_IN_TWENTY, timeout=1800)
    for side, (returned, true) in on_each_side(
        host, lambda: host.call(inside.top_solutions, spare[:200], timeout=1800)
    ).items():
        print(
            f"true top 8 in a 5% area of {len(stored):,}, {side}: {returned}/{true} = {returned / true:.1%}"
        )


def relevance(host, stored, spare):
    """The filler is about Agent Zero, as the host's greeting and the history are, so it also runs without."""
    for filler in ([], stored):
        texts = [*FACTS, *(case["near_miss"] for case in CASES), *filler]
        print(f"\nIn a store of {len(texts):,}:")
        host.call(inside.fill, texts, ["main"], timeout=1800)
        _relevance(host, spare)


def _relevance(host, spare):
    questions = [[case["question"]] for case in CASES]
    scenarios = {
        "hinted by the newest history": [
            long_chat(spare, number, case["hint"], FOLLOW_UPS[number % len(FOLLOW_UPS)])
            for number, case in enumerate(CASES)
        ],
        "asked in a long chat": [
            long_chat(spare, number, "Done.", *asked) for number, asked in enumerate(questions)
        ],
        "asked in a new chat": questions,
        "asked in the second turn": [
            [spare[number], "Done.", *asked] for number, asked in enumerate(questions)
        ],
        "asked in a new chat, embedder down": questions,
    }

    def hits():
        found = {}
        for name, chats in scenarios.items():
            recalled = host.call(inside.recall, chats, name.endswith("down"), timeout=1800)
            found[name] = sum(fact in text for fact, (text, _) in zip(FACTS, recalled, strict=True))
        return found

    results = on_each_side(host, hits)
    for name in scenarios:
        print(f"{name}: stock {results['stock'][name]}, plugin {results['plugin'][name]} of {len(CASES)}")
    recalled = host.call(inside.recall, [[text] for text in OFF_TOPIC], True, timeout=1800)
    noise = sum(bool(text) for text, _ in recalled)
    print(f"off-topic messages for which the keyword search returned something: {noise} of {len(OFF_TOPIC)}")
    host.post("reset_breaker", {})


def speed(host, stored, spare):
    chats = [long_chat(spare, number, "Done.", case["question"]) for number, case in enumerate(CASES[:21])]
    for size in (1_000, 10_000):
        host.call(inside.fill, stored[:1000], ONE_IN_TWENTY, size - 1000, timeout=1800)
        seconds = {side: [] for side in SIDES}
        for _ in range(3):
            for side, recalled in on_each_side(host, lambda: host.call(inside.recall, chats)).items():
                seconds[side] += [took for _, took in recalled[1:]]
        stock, plugin = (median(seconds[side]) for side in SIDES)
        print(f"one recall at {size:,}: stock {stock:.4f} s, plugin {plugin:.4f} s, {plugin / stock:.2f}x")


def search(host, stored, spare):
    host.call(inside.fill, stored[:100], ONE_IN_TWENTY, 99_900, timeout=1800)
    conditions = ["area == 'solutions'", "area == 'main' or area == 'fragments'", "shard == 7"]
    seconds = host.call(inside.filtered_search, conditions, 60)
    for name, took in seconds.items():
        print(f"search at 100,000, {name}: {took * 1e3:.1f} ms, {took / seconds['bare']:.2f}x")


def main(names):
    installation = real_installation()
    if installation.absence:
        sys.exit(installation.absence)
    is_timed = not names or bool({"speed", "search"} & set(names))
    with closing(HostPool(lean=not is_timed)) as pool, pool.lend(installation) as host:
        host.start(embedder="local", settings={"rate_limiter_enabled": False, "recall_deadline_sec": 60})
        paragraphs = paragraphs_of(host.root)
        for benchmark in (exactness, relevance, speed, search):
            if not names or benchmark.__name__ in names:
                benchmark(host, paragraphs[250:], paragraphs[:250])


if __name__ == "__main__":
    main(sys.argv[1:])
