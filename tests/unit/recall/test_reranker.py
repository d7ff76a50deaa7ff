import asyncio
import errno
import sys
from dataclasses import replace
from pathlib import Path
from threading import Event, Lock
from types import SimpleNamespace

import pytest

from helpers.core.events import Problem
from helpers.core.outcomes import PlainError
from helpers.embedding import cross_encoder
from helpers.guards.work import Work, current_work
from helpers.host.recall.reranker import Reranker
from helpers.recall import pipeline, rerank
from helpers.recall.data import Candidate, Message, Query, Recall, Section
from helpers.report.notices import Notices
from helpers.runtime import Runtime
from helpers.steps import Ports, run
from helpers.store.records import Record
from tests.harness import eventually
from tests.unit.fakes import FakeClock, settings

FUSED = ["a", "ccc", "bb"]
LONGEST_FIRST = ["ccc", "bb", "a"]


class Bench:
    """A reranker whose model likes long texts."""

    def __init__(self):
        self.clock, self.is_wanted, self.is_installed = FakeClock(), True, True
        self.runtime = Runtime(Path(), settings, self.clock)
        self.notices = Notices(self.clock, lambda problem: None, lambda problem: None)
        self.runtime.events.subscribe(self.notices)
        self.downloads, self.read, self.disturb = 0, [], lambda: None
        self.reranker = Reranker(self.runtime, lambda: self.is_wanted, self._load, self._download)

    def _download(self):
        self.downloads += 1
        self.disturb()
        self.is_installed = True

    def _load(self):
        if not self.is_installed:
            raise cross_encoder.NotInstalled("Its model is not installed.")
        return self._score

    def _score(self, question, texts):
        self.read += texts
        self.disturb()
        return [*map(len, texts)]

    def settled(self):
        self.reranker.tick()
        eventually(lambda: self.reranker.stats()["reranker"]["state"] not in ("loading", "installing"))
        return self.reranker.stats()["reranker"]

    def problems(self):
        return [problem["message"] for problem in self.notices.snapshot()["problems"]]

    def run(self, candidates=FUSED, seconds_left=60, **saved):
        chosen = settings(**{"reranker_enabled": True, "reranker_deadline_sec": 60} | saved)
        ports = Ports(None, chosen, frozenset(), self.runtime.events, dict, None, rerank=self.reranker.score)
        found = tuple(candidate(each) if isinstance(each, str) else each for each in candidates)
        recall = Recall((), message=Message("Why?", "Why?"), queries=(Query("Why?"),), candidates=found)

        async def as_a_recall():
            current_work.set(Work("default", chosen, due_at=self.clock() + seconds_left))
            return await rerank.rerank(recall, ports)

        return asyncio.run(as_a_recall())


def candidate(text, **fields):
    return replace(Candidate(Record(text, text), "memories", text), **fields)


def order(recall):
    return [each.text for each in recall.candidates]


@pytest.fixture
def bench():
    return Bench()


@pytest.fixture
def hung(bench):
    release = Event()
    bench.settled()
    bench.disturb = release.wait
    yield bench
    release.set()


def test_it_reorders_the_best_and_leaves_the_rest_in_their_places(bench):
    bench.settled()
    texts = ["x" * length for length in range(1, 26)]
    fixed = [candidate("dropped", dropped_by="weak"), candidate("of the follow-up", query=1)]
    named = candidate("OPS-4417", is_named=True)

    found = bench.run([named, texts[0], *fixed, *texts[1:]])

    best = texts[19::-1]
    assert order(found) == ["OPS-4417", best[0], "dropped", "of the follow-up", *best[1:], *texts[20:]]
    assert len(found.kept()) == 27


def test_it_reads_the_part_of_a_long_memory_that_was_found(bench, ledger):
    fact = "The staging database lives in Oslo."
    ledger.seed("Lunch was served at noon, as on every day. " * 50 + fact, "The staging database is slow.")
    bench.settled()
    ports = replace(
        ledger.ports(reranker_enabled=True, reranker_deadline_sec=60), rerank=bench.reranker.score
    )
    question = "Where does the staging database live?"
    asked = Recall(
        (Section("memories", "", 12, 5),), 0.1, Message(question, question), queries=(Query(question),)
    )

    asyncio.run(run(pipeline.FIND, asked, ports))

    assert any(fact in text and len(text) < 700 for text in bench.read)


def test_a_scope_that_has_it_off_does_not_use_it(bench):
    bench.settled()

    assert order(bench.run(reranker_enabled=False)) == FUSED
    assert not bench.read


def test_only_install_downloads_and_until_then_the_fused_order_stands(bench):
    bench.is_installed = False
    assert bench.settled()["state"] == "not_installed"

    found = bench.run()

    assert (order(found), found.reranking) == (FUSED, "Not reranked: its model is not installed.")
    assert "not installed" in bench.problems()[0]
    assert bench.downloads == 0

    bench.reranker.install()
    bench.settled()
    assert order(bench.run()) == LONGEST_FIRST
    assert not bench.problems()


def test_a_failed_download_is_said_and_can_be_tried_again(bench):
    def refuse():
        raise PlainError("The disk is full.")

    bench.is_wanted, bench.disturb = False, refuse
    bench.reranker.install()
    assert bench.settled()["message"] == "The disk is full."

    bench.disturb = lambda: None
    bench.reranker.install()
    assert bench.settled()["state"] == "installed"
    bench.is_wanted = True
    bench.settled()
    assert order(bench.run()) == LONGEST_FIRST


def test_a_failing_model_opens_its_own_breaker_and_no_other(bench):
    def fail():
        raise RuntimeError("cannot read ccc")

    seen = []
    bench.runtime.events.subscribe(seen.append)
    bench.settled()
    bench.disturb = fail
    assert [order(bench.run()) for _ in range(2)] == [FUSED, FUSED]
    bench.read.clear()

    found = bench.run()

    assert not bench.read
    assert order(found) == FUSED
    assert "breaker is open" in found.reranking
    assert bench.runtime.memory.refusal("default", settings()) is None
    assert any(isinstance(event, Problem) for event in seen)
    assert "ccc" not in repr(seen)

    bench.disturb = lambda: None
    bench.clock.now += 1000
    assert order(bench.run()) == LONGEST_FIRST
    assert not bench.problems()


def test_a_hung_model_is_left_at_its_deadline(hung):
    found = hung.run(reranker_deadline_sec=0.05)

    assert (order(found), found.reranking) == (FUSED, "Not reranked: no answer within 0.05 s.")
    assert "reranker_deadline_sec" in hung.problems()[0]


def test_it_gives_way_to_the_recalls_deadline_and_is_not_blamed(hung):
    for _ in range(3):
        found = hung.run(seconds_left=0.3, reranker_deadline_sec=3600)
        assert order(found) == FUSED
        assert "too little time" in found.reranking

    hung.disturb = lambda: None
    assert order(hung.run()) == LONGEST_FIRST


def test_switching_it_off_frees_the_model_and_closes_its_problems(hung):
    hung.run(reranker_deadline_sec=0.05)
    hung.is_wanted = False

    assert hung.settled()["state"] == "off"
    assert not hung.problems()
    assert "not loaded" in hung.run().reranking


def test_the_model_is_built_under_the_lock_from_local_files(monkeypatch, tmp_path):
    building, built = Lock(), []

    def build(folder, **options):
        built.append((folder, building.locked(), options["local_files_only"]))
        return SimpleNamespace(predict=lambda pairs, **_: [len(text) for _, text in pairs])

    cached = {name: str(tmp_path / name) for name in cross_encoder.FILES}
    hub = SimpleNamespace(try_to_load_from_cache=lambda model, name: cached.get(name))
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(CrossEncoder=build))

    assert cross_encoder.load(building)("Why?", FUSED) == [1, 3, 2]
    assert built == [(str(tmp_path), True, True)]

    del cached["model.safetensors"]
    with pytest.raises(cross_encoder.NotInstalled):
        cross_encoder.load(building)


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (OSError(errno.ENOSPC, "No space"), "disk is full"),
        (PermissionError(), "cannot be written"),
        (ConnectionError("http://ada:hunter2@proxy"), "reaches the internet"),
    ],
)
def test_a_download_fails_in_plain_words(monkeypatch, error, said):
    def fail(*_):
        raise error

    monkeypatch.setitem(sys.modules, "huggingface_hub", SimpleNamespace(hf_hub_download=fail))

    with pytest.raises(PlainError, match=said) as caught:
        cross_encoder.download()
    assert "hunter2" not in str(caught.value)
