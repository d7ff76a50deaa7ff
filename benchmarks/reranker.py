"""What the reranker gains and costs: the real recall pipeline and models, on the data's tuning part.

Run it with Agent Zero's Python, which has sentence-transformers.
"""

import argparse
import asyncio
import statistics
import sys
import time
from contextlib import closing, nullcontext
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import torch

from benchmarks import recall_data
from benchmarks.measure import hardware, print_table
from helpers.cli.installation import MEMORY_DEFAULTS
from helpers.cli.offline_store import LocalEmbedder, offline_store
from helpers.core.events import EventStream
from helpers.core.settings import resolve
from helpers.embedding import cross_encoder
from helpers.host.hot_patches import SWITCHES
from helpers.host.recall.own import recall_of
from helpers.recall import rerank
from helpers.recall.explain import Trial
from helpers.steps import Ports
from helpers.store.environment import Environment, StorePolicy
from helpers.store.records import Embedded, Model, Record
from helpers.store.store import Store

EMBEDDER = Model("huggingface", "sentence-transformers/all-MiniLM-L6-v2")
CANDIDATES = (0, 10, 20, 30)
BUDGETS = (1800, 700)


def raw_turns(folder, number):
    talk = recall_data.read_conversation(folder, number)
    sessions = [turns for key, turns in talk.items() if key.removeprefix("session_").isdigit()]
    texts = {turn["dia_id"]: f"{turn['speaker']}: {turn['text']}" for turns in sessions for turn in turns}
    cases = [
        recall_data.Case("LoCoMo", question["question"], right)
        for question in talk["qa"]
        if question["category"] != recall_data.ADVERSARIAL
        and (right := tuple(texts[key] for key in recall_data.turn_ids(question["evidence"]) & texts.keys()))
    ]
    return recall_data.Store("turns", list(texts.values()), cases)


def measure(data, sample, model, folder):
    """For each number of candidates: the hits within each budget, and the reranker's CPU time."""
    cases = [case for case in data.cases if case.right]
    cases = Random(0).sample(cases, min(sample, len(cases)))
    embedder, spent = LocalEmbedder(EMBEDDER, folder, 0), []

    @cache
    def scores(question, texts):
        began, found = time.process_time(), {}
        for batch in cross_encoder.batches(texts):
            found.update(zip(batch, model(question, [texts[at] for at in batch]), strict=True))
        spent.append(time.process_time() - began)
        return [found[at] for at in range(len(texts))]

    async def score(question, texts, settings):
        return scores(question, tuple(texts))

    async def hits(ports):
        trial, found = Trial(recall_of(MEMORY_DEFAULTS), ports, lambda steps: steps()), 0
        for case in cases:
            recalled = (await trial.explain(case.message))["memories"]
            found += any(data.memories[int(memory["id"])] in case.right for memory in recalled)
        return f"{100 * found / len(cases):.0f}"

    with closing(Store("default", folder / "store", Environment(lambda: StorePolicy.under(folder)))) as store:
        records = [Record(str(at), text, {"area": "main"}) for at, text in enumerate(data.memories)]
        store.open(EMBEDDER)
        store.commit(
            records, embedded=Embedded.of(EMBEDDER, embedder.embed_documents(data.memories), len(records))
        )
        ports = Ports(
            offline_store(store, embedder),
            None,
            frozenset(SWITCHES),
            EventStream(),
            dict,
            asyncio.to_thread,
            rerank=score,
        )
        for rerank.MOST in CANDIDATES:
            scores.cache_clear()
            spent.clear()
            saved = {"reranker_enabled": True, "recall_deadline_sec": 3600}
            chosen = [resolve(saved | {"recall_budget_chars": budget})[0] for budget in BUDGETS]
            found = " / ".join(asyncio.run(hits(replace(ports, settings=each))) for each in chosen)
            yield f"{found}, {1000 * statistics.median(spent):.0f} ms" if spent else found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="as for benchmarks.recall")
    parser.add_argument("--sample", type=int, default=100, help="most questions for each store")
    options = parser.parse_args()
    if absence := recall_data.absence(options.data):
        sys.exit(absence)
    torch.set_num_threads(1)
    model, number = cross_encoder.load(nullcontext()), recall_data.CONVERSATIONS["tune"][0]
    stores = {
        "Short facts": recall_data.conversation(options.data, number),
        "Preferences": next(
            each for each in recall_data.stores(options.data, "tune") if each.name == "user-0"
        ),
        "Raw turns": raw_turns(options.data, number),
    }
    rows = []
    for name, data in stores.items():
        asked = min(options.sample, sum(bool(case.right) for case in data.cases))
        with TemporaryDirectory() as folder:
            rows.append(
                [
                    name,
                    str(len(data.memories)),
                    str(asked),
                    *measure(data, options.sample, model, Path(folder)),
                ]
            )
    title = f"Hits in % within {' / '.join(map(str, BUDGETS))} characters, and median CPU time ({hardware()})"
    print_table(
        title, ["Store", "Memories", "Questions", "Off", *(f"Best {n}" for n in CANDIDATES[1:])], *rows
    )


if __name__ == "__main__":
    main()
