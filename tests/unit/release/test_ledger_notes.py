import shutil
from contextlib import closing

from helpers.core.release import ROOT
from helpers.store.browsing import pages, review
from tests.unit.store.world import World


def test_the_sample_keeps_its_source_its_last_recall_and_its_decision(tmp_path):
    with closing(World(tmp_path)) as world:
        shutil.copytree(ROOT / "tests/fixtures/1.1.0/ledger-notes", world.path)
        store = world.open()

        [memory] = pages.described(store, ["a"])
        [proposal] = review.propose(store, lambda share: None)

        assert (memory.source, memory.chat, memory.recalled_at) == ("saved by the agent", "chat1", 1.9e9)
        assert review.undecided(store, [proposal]) == []
