"""Fixtures around the one real Hindsight server of a test run."""

import os

import pytest
from filelock import FileLock

from . import hindsight_server
from .bank import Inspector
from .fault_proxy import FaultProxy


@pytest.fixture(scope="session")
def hindsight_url(tmp_path_factory):
    """The first worker to ask starts it. It stops when the run's main process ends, however that ends."""
    if not hindsight_server.installed():
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse(f"No Hindsight server in {hindsight_server.ENVIRONMENT}: run `make hindsight`.")
    in_worker = "PYTEST_XDIST_WORKER" in os.environ
    folder = tmp_path_factory.getbasetemp().parent if in_worker else tmp_path_factory.getbasetemp()
    address, log = folder / "hindsight.url", folder / "hindsight.log"
    with FileLock(folder / "hindsight.lock"):
        if not address.exists():
            owner = os.getppid() if in_worker else os.getpid()
            with log.open("w") as errors:
                address.write_text(hindsight_server.start_apart(owner, errors))
    return address.read_text() or pytest.fail(log.read_text())


@pytest.fixture
def proxy(hindsight_url):
    with FaultProxy(hindsight_url) as proxy:
        yield proxy


@pytest.fixture
def server(hindsight_url):
    with Inspector(hindsight_url) as inspector:
        yield inspector
