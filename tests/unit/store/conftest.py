import os
from contextlib import closing

import pytest

from helpers.store import index
from tests.unit.store.world import World


@pytest.fixture
def world(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_BLOCK_ROWS", 64)  # So that small stores span several blocks.
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # A kill keeps unsynced writes anyway.
    with closing(World(tmp_path)) as made:
        yield made
