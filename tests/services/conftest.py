from contextlib import closing

import pytest

from .fixtures import hindsight_url, proxy, server  # noqa: F401
from .project_rig import ProjectRig
from .rig import Rig


@pytest.fixture
def rig(tmp_path, proxy):  # noqa: F811
    with closing(Rig(tmp_path, proxy.url)) as rig:
        yield rig
    assert not [request for request in proxy.requests if request.method in ("DELETE", "PUT")]


@pytest.fixture
def project_rig(tmp_path, proxy):  # noqa: F811
    with closing(ProjectRig(tmp_path, proxy.url)) as rig:
        yield rig
