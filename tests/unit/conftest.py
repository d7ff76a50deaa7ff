from contextlib import closing

import pytest

from tests.unit.native_stores import Rig
from tests.unit.store.world import World


@pytest.fixture
def ledger(tmp_path):
    with closing(World(tmp_path)) as world:
        yield Rig(world)


@pytest.fixture(params=["ledger", "stock"])
def rig(request):
    return request.getfixturevalue("ledger") if request.param == "ledger" else Rig()
