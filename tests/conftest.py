"""Fixtures for the scenario tier. docs/testing.md describes them."""

from contextlib import ExitStack

import pytest

from tests.harness import HostPool, real_installation, standin_installation
from tests.harness.installation import local_model_absence

INSTALLATIONS = {"standin": standin_installation(), "real": real_installation()}
HOSTS = pytest.StashKey[list]()
CONSOLE_TAIL = 12_000


def pytest_addoption(parser):
    parser.addoption("--one-host", action="store_true", help="run no stand-in twin of a real host's scenario")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--one-host") and not INSTALLATIONS["real"].absence:
        twins = [item for item in items if _host_of(item) == "standin"]
        config.hook.pytest_deselected(items=twins)
        items[:] = [item for item in items if _host_of(item) != "standin"]


def _host_of(item):
    return item.callspec.params.get("host") if hasattr(item, "callspec") else None


@pytest.fixture(scope="session")
def host_pool():
    pool = HostPool()
    yield pool
    pool.close()


@pytest.fixture
def lend_host(request, host_pool):
    with ExitStack() as loans:

        def lend(name):
            if absence := INSTALLATIONS[name].absence:
                pytest.skip(absence)
            host = loans.enter_context(host_pool.lend(INSTALLATIONS[name]))
            request.node.stash.setdefault(HOSTS, []).append(host)
            return host

        yield lend


@pytest.fixture(params=list(INSTALLATIONS))
def host(request, lend_host):
    return lend_host(request.param)


@pytest.fixture
def real_host(lend_host):
    return lend_host("real")


@pytest.fixture
def standin_host(lend_host):
    return lend_host("standin")


@pytest.fixture
def local_model():
    if absence := local_model_absence():
        pytest.skip(absence)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.when != "teardown":
        for host in item.stash.get(HOSTS, []):
            report.sections.append(("Host console", host.console()[-CONSOLE_TAIL:]))
    return report
