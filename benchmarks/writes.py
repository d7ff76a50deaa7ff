"""What gets into memory from a chat, on the real host with its default model and settings.

The extractor is scripted: it answers with the facts that a message tells. Consolidation keeps them separate.
"""

import argparse
import csv
import json
import re
import sys
from contextlib import closing
from functools import partial
from itertools import compress
from pathlib import Path
from random import Random

from benchmarks import recall_data
from benchmarks.measure import hardware, print_table
from benchmarks.recall_turns import SETTINGS, local_embedder
from tests.harness import HostPool, eventually, real_installation

MODEL = "all-MiniLM-L6-v2"
FACTS_A_CHAT = 20
ROUNDS_OF_TEN = 5
NEWS, CHANGES = "Here is some news of mine.", "A few things have changed."
MEASURES = ("rejections", "calls", "preferences", "observations", "corrections")
HOSTS_PROMPT = "plugins/_memory/prompts/memory.memories_sum.sys.md"
# Model-written, one for each kind of line that the filter has a rule against.
REJECTED = [
    "Hello",
    "Task completed",
    "The report was written to /tmp/report.txt.",
    "The service listens on localhost:8080.",
    "The repository is under /home/sam/code.",
    "User ran pytest in the project folder.",
    "The build ended with exit code 1.",
    "The assistant fixed the login form.",
    "The user requested a summary of the meeting.",
]
UNRELATED = [
    "The user is allergic to peanuts.",
    "User's name is Al.",
    "User ran a marathon.",
    "User's dog is called Max.",
    "User lives in Oslo.",
    "User works as a nurse.",
    "User plays the cello.",
    "User prefers window seats.",
    "The project uses Postgres 16.",
    "Der Kunde bevorzugt Rechnungen auf Papier.",
]
# Model-written: what was saved, its correction, and a question about the past.
CORRECTIONS = Path(__file__).parent / "data" / "corrections.tsv"


def preferences(folder, part):
    """For each user, their rows of every topic."""
    first, each = recall_data.FIRST_PREFERENCE[part], recall_data.PREFERENCES_PER_TOPIC
    topics = [
        json.loads(path.read_bytes()) for path in sorted((folder / recall_data.PREFEVAL).glob("*.json"))
    ]
    starts = range(first, first + recall_data.USERS * each, each)
    return [[row for rows in topics for row in rows[start : start + each]] for start in starts]


def as_fact(preference):
    return re.sub(r"\bI\b", "User", re.sub(r"\bI['’]m\b", "User is", preference))


def observations(folder, number):
    """Each with "User" for the speaker whom it is about."""
    return [
        re.sub(rf"\b{re.escape(speaker)}\b", "User", text)
        for key, speakers in recall_data.read_conversation(folder, number).items()
        if key.endswith("_observation")
        for speaker, observed in speakers.items()
        for text, _ in observed
    ]


def tell(host, project, facts, message=NEWS):
    """Returns how many calls of the utility model the facts took beyond their extraction."""
    host.provider.forget_requests()
    host.provider.reply("fragments", facts)
    chat = host.chat(project)
    chat.say(message)
    host.wait_for_memorize()
    chat.remove()
    return sum(request.kind in ("keywords", "consolidation") for request in host.provider.requests("utility"))


def stored(host, project, facts):
    texts = set(host.texts(project))
    return [fact.strip() in texts for fact in facts]


def recalled(host, project, questions):
    """What each puts in the prompt of a new chat."""
    host.configure_memory({"memory_memorize_enabled": False})
    found = []
    for question in questions:
        chat = host.chat(project)
        extras = chat.say(question).prompt.rpartition("[EXTRAS]")[2].lstrip()
        found.append(json.JSONDecoder().raw_decode(extras)[0].get("memories", ""))
        chat.remove()
        host.provider.forget_requests()
    host.configure_memory({"memory_memorize_enabled": True})
    return found


def in_batches(host, project, facts, told=None):
    for first in range(0, len(facts), FACTS_A_CHAT):
        part = slice(first, first + FACTS_A_CHAT)
        tell(host, project, facts[part], " ".join((told or facts)[part]))


def measure_preferences(host, users):
    kept, hits = [], []
    for number, rows in enumerate(users):
        told = [row["preference"] for row in rows]
        in_batches(host, f"user-{number}", facts := [*map(as_fact, told)], told)
        kept += stored(host, f"user-{number}", facts)
        shown = recalled(host, f"user-{number}", [row["question"] for row in rows])
        hits += [fact.strip() in memories for fact, memories in zip(facts, shown, strict=True)]
    return {
        "PrefEval's preferences stored": share(kept),
        "Told in one chat and asked in another": share(hits),
    }


def measure_observations(host, talks):
    kept = []
    for number, facts in talks.items():
        in_batches(host, f"talk-{number}", facts)
        kept += stored(host, f"talk-{number}", facts)
    return {"LoCoMo's observations stored": share(kept)}


def measure_rejections(host):
    examples = (host.root / HOSTS_PROMPT).read_text().partition("# WRONG examples")[2]
    wrong = re.findall(r"^> (.+?) \([^()]*\)$", examples, re.MULTILINE)
    tell(host, "rejected", REJECTED + wrong)
    return {
        "Lines that the filter has a rule against, stored": share(stored(host, "rejected", REJECTED)),
        "The wrong examples of the host's prompt, stored": share(stored(host, "rejected", wrong)),
    }


def measure_calls(host, users):
    calls = tell(host, "ten", UNRELATED)
    figures = {
        "Ten unrelated facts: stored, further calls": f"{sum(stored(host, 'ten', UNRELATED))}, {calls}",
        "The same, told as changes: further calls": str(tell(host, "ten-changes", UNRELATED, CHANGES)),
    }
    random, each, counts = Random(0), recall_data.PREFERENCES_PER_TOPIC, []
    for number in range(ROUNDS_OF_TEN):
        rows = random.sample(users[number % len(users)][number % each :: each], 10)
        counts.append(tell(host, f"ten-{number}", [as_fact(row["preference"]) for row in rows]))
    return figures | {"Ten preferences of ten topics: further calls": ", ".join(map(str, counts))}


def measure_corrections(host):
    with CORRECTIONS.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    as_news, as_changes = correct(host, "news", rows, NEWS), correct(host, "changes", rows, CHANGES)
    replaced = list(compress(rows, as_changes))
    shown = recalled(host, "changes", [row["question"] for row in replaced])
    past = [row["saved"] in memories for row, memories in zip(replaced, shown, strict=True)]
    return {
        "Corrections told as news that replaced a saved fact": share(as_news),
        "The same, told as changes": share(as_changes),
        "Of those, the earlier fact found on request": share(past),
    }


def correct(host, project, rows, message):
    """Whether each correction took the place of its saved fact."""
    ids = host.seed(*(row["saved"] for row in rows), project=project, area="main")

    def decide(request):
        """As a model that is always right, and can only choose among what it is shown."""
        updates = [
            {"id": key, "new_content": row["correction"]}
            for key, row in zip(ids, rows, strict=True)
            if key in request.message and row["correction"] in request.message.partition("ID: ")[0]
        ]
        return {"action": "update" if updates else "keep_separate", "memories_to_update": updates}

    host.provider.reply("consolidation", decide)
    tell(host, project, [row["correction"] for row in rows], message)
    host.provider.reply("consolidation", {"action": "keep_separate"})
    left = set(host.texts(project))
    return [row["correction"] in left and row["saved"] not in left for row in rows]


def share(outcomes):
    return f"{sum(outcomes) / max(1, len(outcomes)):.1%} ({sum(outcomes)} of {len(outcomes)})"


def run_side(with_plugin, measures):
    with closing(HostPool()) as pool, pool.lend(real_installation()) as host:
        host.start(with_plugin, settings=SETTINGS if with_plugin else None, embedder=local_embedder(MODEL))
        eventually(lambda: not host.tasks("Background"), timeout=300)
        figures = {}
        for measure in measures:
            figures |= (found := measure(host))
            print("plugin" if with_plugin else "stock", found, file=sys.stderr, flush=True)
        return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with clones of the two data sets")
    parser.add_argument("--part", choices=recall_data.CONVERSATIONS, default="report")
    parser.add_argument("--side", choices=("stock", "plugin"), help="run this side alone")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    options = parser.parse_args()
    if absence := real_installation().absence or recall_data.absence(options.data):
        sys.exit(f"Cannot run: {absence}")
    users = preferences(options.data, options.part)
    talks = {number: observations(options.data, number) for number in recall_data.CONVERSATIONS[options.part]}
    sides = [options.side] if options.side else ["stock", "plugin"]
    measures = {
        "rejections": measure_rejections,
        "calls": partial(measure_calls, users=users),
        "preferences": partial(measure_preferences, users=users),
        "observations": partial(measure_observations, talks=talks),
        "corrections": measure_corrections,
    }
    chosen = [measures[name] for name in options.only]
    results = [run_side(side == "plugin", chosen) for side in sides]
    rows = ([row, *(figures[row] for figures in results)] for row in results[0])
    print_table(f"Writes, {options.part} part ({hardware()})", ["Case", *sides], *rows)


if __name__ == "__main__":
    main()
