from functools import partial

import pytest

from helpers.hindsight.outbox.queue import STATES
from tests.harness import real_installation, standin_installation
from tests.scenarios.guards.support import PATIENT
from tests.services.bank import unique
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
from tests.services.rig import plugin_settings

# With a real server behind them these scenarios are dear, so the stand-in only takes an absent host's place.
KIND = "standin" if real_installation().absence else "real"
# Native memorizing follows the turn and costs as much again. One scenario in test_set_up.py leaves it on.
NO_MEMORIZING = {"memory_memorize_enabled": False}


@pytest.fixture
def bank():
    return unique()


@pytest.fixture
def settings(proxy, bank):  # noqa: F811
    """Those with which all chats use `bank`, through the fault proxy. Changes come without prefix."""
    usual = partial(plugin_settings, proxy.url, bank_scope="explicit", bank_id=bank)
    return lambda **changes: PATIENT | usual(**changes)


@pytest.fixture
def connect(proxy, settings):  # noqa: F811
    """Prepares a host that is not running yet."""

    def prepare(host, *, options=None, **changes):
        host.allow_port(proxy.port)
        host.prepare(settings=settings(**changes), **{"memory": NO_MEMORIZING} | (options or {}))
        return host

    return prepare


@pytest.fixture
def host(lend_host):
    return lend_host(KIND)


@pytest.fixture(scope="module")
def lend(host_pool):
    """For use in `with`. A host that was given back is not imported again."""
    return partial(host_pool.lend, real_installation() if KIND == "real" else standin_installation())


@pytest.fixture(scope="module")
def shared_host(lend):
    with lend() as host:
        yield host.start(memory=NO_MEMORIZING, bundled=["_chat_branching", "_goal"] if host.real else [])


@pytest.fixture
def running(shared_host, proxy, settings):  # noqa: F811
    """Gives the module's one running host, with this test's settings and an empty outbox."""
    host = shared_host

    def configured(**changes):
        host.allow_port(proxy.port)
        host.config_path().unlink(missing_ok=True)
        host.configure(settings(**changes))
        return host

    yield configured
    print(host.console()[-6000:])
    host.provider.heal()
    if not host.pid:
        host.boot()
    for state in STATES:
        host.post("hindsight", {"action": "drop", "state": state})
