"""The stores and messages of the recall benchmark. The public data comes from the user's folder."""

import csv
import json
import re
import zipfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random

CONVERSATIONS = {"tune": (26, 30, 41, 42, 43), "report": (44, 47, 48)}
FIRST_PREFERENCE = {"tune": 0, "report": 9}
USERS = 3
PREFERENCES_PER_TOPIC = 3
ADVERSARIAL = 5
LOCOMO = "locomo/data/locomo10.zip"
PREFEVAL = "PrefEval/benchmark_dataset/explicit_preference"
SOURCES = {LOCOMO: "snap-research/locomo at e76cdff", PREFEVAL: "amazon-science/PrefEval"}


@dataclass(frozen=True)
class Case:
    """`right` holds the memories of which one must reach the prompt. An off-topic message has none."""

    row: str
    message: str
    right: tuple[str, ...] = ()


@dataclass(frozen=True)
class Store:
    name: str
    memories: list[str]
    cases: list[Case]


def absence(folder):
    """Why `folder` cannot serve, or None."""
    missing = [
        f"{folder / path} is missing: it comes with a clone of GitHub's {source}."
        for path, source in SOURCES.items()
        if not (folder / path).exists()
    ]
    return "\n".join(missing) or None


def stores(folder, part):
    """A store for each conversation, one for each user with preferences, and one of tickets."""
    talks = [conversation(folder, number) for number in CONVERSATIONS[part]]
    users = [_user(folder, part, number, talks[number]) for number in range(USERS)]
    found = [*talks, *users]
    for number, case in enumerate(off_topic(part)):
        found[number % len(found)].cases.append(case)
    return [*found, tickets(part)]


def read_conversation(folder, number):
    with zipfile.ZipFile(folder / LOCOMO) as archive:
        return json.loads(archive.read(f"data/multimodal_dialog/locomo10_v2/{number}.json"))


def conversation(folder, number):
    talk = read_conversation(folder, number)
    observed = [
        (text, turn_ids(evidence))
        for key, speakers in talk.items()
        if key.endswith("_observation")
        for observations in speakers.values()
        for text, evidence in observations
    ]
    cases = []
    for question in talk["qa"]:
        right = tuple(text for text, turns in observed if turns & turn_ids(question["evidence"]))
        if right and question["category"] != ADVERSARIAL:
            cases.append(Case("LoCoMo", question["question"], right))
    return Store(f"conversation-{number}", list(dict.fromkeys(text for text, _ in observed)), cases)


def turn_ids(evidence):
    """Evidence is an id, a list of ids, or several ids in one string."""
    return set(re.findall(r"D\d+:\d+", str(evidence)))


def _user(folder, part, number, talk):
    first = FIRST_PREFERENCE[part] + number * PREFERENCES_PER_TOPIC
    rows = [
        row
        for topic in sorted((folder / PREFEVAL).glob("*.json"))
        for row in json.loads(topic.read_text(encoding="utf-8"))[first : first + PREFERENCES_PER_TOPIC]
    ]
    memories = dict.fromkeys([*talk.memories, *(row["preference"] for row in rows)])
    cases = [Case("PrefEval", row["question"], (row["preference"],)) for row in rows]
    return Store(f"user-{number}", list(memories), cases)


def off_topic(part):
    with (Path(__file__).parent / "data" / "off_topic.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    return [Case(f"Off-topic: {row['kind']}", row["message"]) for row in rows if row["part"] == part]


def tickets(part):
    """400 tickets that differ in little but their ids."""
    services = ("billing", "search", "login", "export", "mail", "upload", "report", "gateway")
    faults = ("times out", "returns error 500", "runs out of memory", "drops requests", "starts slowly")
    random = Random(part)
    subjects = list(product(services, faults)) * 10
    texts = {
        f"OPS-{number}": f"Ticket OPS-{number}: the {service} service {fault} after the last deploy."
        for number, (service, fault) in zip(random.sample(range(4000, 5000), 400), subjects, strict=True)
    }
    cases = [Case("Tickets", f"What is ticket {name} about?", (text,)) for name, text in texts.items()]
    return Store("tickets", list(texts.values()), cases)
