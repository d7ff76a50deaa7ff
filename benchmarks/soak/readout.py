"""What is measured while nobody chats and nothing fails."""

import time

import numpy as np

from tests.harness.provider import DEFAULT_DIMENSION
from tests.harness.vectors import embed
from tests.services.bank import Inspector
from tests.services.rig import LONG_ANSWER

from ..guards_leaks import SETTLE_SECONDS, fill_thread_pools
from . import inside
from .record import Census, Document, Memory
from .rig import PROJECTS

PATIENCE_SECONDS = 300
SUBDIRS = {"no project": "default", **{project: f"projects/{project}" for project in PROJECTS}}


def take_census(rig):
    """Both censuses find one state: full pools and caches, an empty outbox, each store just opened."""
    _wait_until(lambda: not rig.memorizing())
    rig.host.call(fill_thread_pools)
    rig.host.call(inside.give_executor_threads_their_loops)
    rig.host.call(inside.fill_tokenizer_caches, f'user: {{"text": "p01q1? {LONG_ANSWER}"}}\n')
    _read_stores(rig)
    _wait_until(lambda: _outbox_is_empty(rig))
    time.sleep(SETTLE_SECONDS)
    rig.host.post("hindsight", {"action": "test"})  # Idle connections are closed only by the next request.
    rig.record.censuses.append(Census(**rig.host.call(inside.census)))
    rig.host.provider.forget_requests()


def drain(rig, chats):
    """What is still waiting when patience ends counts as lost."""

    def retry_queue_is_empty():
        for project in _projects_with_jobs(rig):
            chats.greet(project)
        _wait_until(lambda: not rig.memorizing())
        return not rig.host.stats()["memorize"]["waiting"]

    _wait_until(retry_queue_is_empty)
    _wait_until(lambda: _outbox_is_empty(rig))


def _outbox_is_empty(rig):
    counts = rig.host.stats()["hindsight"]["outbox"]
    return not (counts["queued"] or counts["sent"])


def _projects_with_jobs(rig):
    """Of jobs that wait in RAM, only the number shows."""
    on_disk = sorted({job["scope"].removeprefix("projects/") for job in rig.queued_jobs()})
    return on_disk or (PROJECTS if rig.host.stats()["memorize"]["waiting"] else [])


def read_everything(rig):
    rig.record.stores["the plugin"] = _read_stores(rig)
    rig.host.toggle(False)
    rig.host.restart()
    rig.record.stores["stock"] = _read_stores(rig)
    with Inspector(rig.server.url) as inspector:
        rig.record.banks = [
            Document(
                project=bank.rpartition(":")[2].partition("-")[0],
                text=document["original_text"],
                is_handoff=document["id"].startswith("a0-handoff"),
            )
            for bank in inspector.banks("")
            for document in inspector.documents(bank)
            if document["memory_unit_count"]
        ]


def _read_stores(rig):
    return [
        Memory(project=project, text=text, id=key, own_vector=_is_vector_of(text, vector))
        for project, subdir in SUBDIRS.items()
        for key, text, vector in rig.host.call(inside.read_store, subdir)
    ]


def _is_vector_of(text, vector):
    return vector is not None and np.allclose(vector, embed(text, DEFAULT_DIMENSION), atol=1e-4)


def _wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < deadline:
        time.sleep(1)
