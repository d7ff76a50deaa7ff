from contextlib import closing

import pytest

from .fixtures import hindsight_url, proxy, server  # noqa: F401
from .project_rig import ProjectRig
from .rig import Rig


@pytest.fixture(autouse=True)
def no_certificates(monkeypatch, tmp_path):
    """Each new client would spend 45 ms on loading them."""
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))


@pytest.fixture
def rig(tmp_path, proxy):  # noqa: F811
    with closing(Rig(tmp_path, proxy.url)) as rig:
        yield rig
    assert not [request for request in proxy.requests if request.method in ("DELETE", "PUT")]


@pytest.fixture
def project_rig(tmp_path, proxy):  # noqa: F811
    with closing(ProjectRig(tmp_path, proxy.url)) as rig:
        yield rig
