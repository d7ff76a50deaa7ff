"""One side of the recall benchmark: each message is the first turn of a new chat."""

import io
import json
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from dataclasses import dataclass

from benchmarks.recall_data import Case
from tests.harness import HostPool, eventually, real_installation
from tests.harness.installation import REPOSITORY

RELEASE = "a683724"
SIDES = ("stock", RELEASE, "working")
# Turns come faster than anyone types, and the release's bucket would skip their recalls.
SETTINGS = {"rate_limiter_enabled": False}
# Small enough to be embedded within a write's deadline, so that no memory waits for its vector.
BATCH = 32


@dataclass(frozen=True)
class Outcome:
    case: Case
    hit: bool
    text: int  # Characters of the memories that are in the prompt whole.
    injected: int  # All that recall added below the host's heading: labels and passages too.


def local_embedder(model):
    """The host runs a model itself only under this prefix, which it strips."""
    name = f"sentence-transformers/{model.removeprefix('sentence-transformers/')}"
    return {"provider": "huggingface", "name": name, "api_base": ""}


def run_side(side, stores, model):
    started, outcomes = time.monotonic(), []
    with closing(HostPool()) as pool, pool.lend(real_installation()) as host:
        _start(host, side, model)
        template = (host.root / "plugins/_memory/prompts/agent.system.memories.md").read_text()
        heading = template.partition("{{memories}}")[0]
        for store in stores:
            for first in range(0, len(store.memories), BATCH):
                host.seed(*store.memories[first : first + BATCH], project=store.name)
            outcomes += [_ask(host, store, case, heading) for case in store.cases]
            print(f"{side}: {store.name} done at {time.monotonic() - started:.0f} s", file=sys.stderr)
    return outcomes


def _start(host, side, model):
    host.prepare(side == "working", memory={"memory_memorize_enabled": False}, embedder=local_embedder(model))
    if side == RELEASE:
        archive = subprocess.run(
            ["git", "-C", REPOSITORY, "archive", RELEASE], stdout=subprocess.PIPE, check=True
        )
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(host.plugin_dir, filter="data")
    if side != "stock":
        host.configure(SETTINGS)
    host.boot()
    # The host preloads the model on this loop, and two loads at once break each other.
    eventually(lambda: not host.tasks("Background"), timeout=300)


def _ask(host, store, case, heading):
    chat = host.chat(store.name)
    turn = chat.say(case.message)
    if not turn.clean:
        raise RuntimeError(f"The turn for {case.message!r} failed: {turn.error or turn.log}")
    chat.remove()
    host.provider.forget_requests()
    extras, _ = json.JSONDecoder().raw_decode(turn.prompt.rpartition("[EXTRAS]")[2].lstrip())
    recalled = extras.get("memories", "").rpartition(heading)[2]
    found = [memory for memory in store.memories if memory in recalled]
    return Outcome(case, any(memory in found for memory in case.right), sum(map(len, found)), len(recalled))
