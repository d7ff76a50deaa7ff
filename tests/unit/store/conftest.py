from contextlib import closing

import pytest

from tests.unit.store.world import World


@pytest.fixture
def world(tmp_path):
    with closing(World(tmp_path)) as made:
        yield made
