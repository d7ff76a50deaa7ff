"""The store of the review benchmark: 9,900 texts from the recall benchmark's data, and 100 planted copies."""

import json
import re
from itertools import cycle
from random import Random

from benchmarks import recall_data

SIZE, PLANTED = 10_000, 100
PREFERENCE_ROWS = {"tune": slice(0, 9), "report": slice(9, None)}


def memories(folder, part, size=SIZE):
    """The texts in the order of saving, and each planted (kind, original, copy)."""
    random = Random(part)
    observed = [
        text
        for number in recall_data.CONVERSATIONS[part]
        for text in recall_data.conversation(folder, number).memories
    ]
    planted = [
        (change.__name__.strip("_").replace("_", " "), text, change(text, random))
        for text, change in zip(random.sample(observed, PLANTED), cycle(CHANGES))
    ]
    tickets = recall_data.tickets(part).memories
    texts = dict.fromkeys([*(copy for _, _, copy in planted), *observed, *tickets, *_others(folder, part)])
    texts = list(texts)[:size]
    random.shuffle(texts)
    return texts, planted


def _others(folder, part):
    for topic in sorted((folder / recall_data.PREFEVAL).glob("*.json")):
        for row in json.loads(topic.read_text(encoding="utf-8"))[PREFERENCE_ROWS[part]]:
            yield from (row["preference"], row["question"], *_sentences(row.get("explanation", "")))
    for number in recall_data.CONVERSATIONS[part]:
        for key, session in recall_data.read_conversation(folder, number).items():
            if re.fullmatch(r"session_\d+_summary", key):
                yield from _sentences(session)
            elif key == "qa":
                yield from (each["question"] for each in session)
            elif re.fullmatch(r"session_\d+", key):
                for turn in session:
                    said = _sentences(turn.get("text") or turn["clean_text"])
                    yield from (f"{turn['speaker']}: {sentence}" for sentence in said)


def _sentences(text):
    return [sentence for sentence in re.split(r"(?<=[.!?])\s+", text) if len(sentence.split()) >= 3]


def _retyped(text, random):
    return re.sub(r"[.,]", "", text).lower()


def _introduced(text, random):
    return random.choice(("The user mentioned that ", "Note: ", "As discussed earlier, ")) + text


def _misspelt(text, random):
    word = random.choice(re.findall(r"\b[a-z]{4,}\b", text))
    return text.replace(word, word[0] + word[2] + word[1] + word[3:] + word[-1] * (word[1] == word[2]), 1)


def _shortened(text, random):
    words = text.split()
    return " ".join(words[: -max(1, len(words) // 4)]) + "."


def _reordered(text, random):
    words = text.rstrip(".").split()
    half = len(words) // 2
    return f"{' '.join(words[half:])}: {' '.join(words[:half])}."


CHANGES = (_retyped, _introduced, _misspelt, _shortened, _reordered)
