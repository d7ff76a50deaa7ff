import pytest

from tests.services.bank import unique
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
from tests.services.rig import plugin_settings


@pytest.fixture
def bank():
    return unique()


@pytest.fixture
def connect(proxy, bank):  # noqa: F811
    """Prepares a host whose chats all use `bank`, through the fault proxy. Settings come without prefix."""

    def prepare(host, *, options=None, **changes):
        host.allow_port(proxy.port)
        settings = plugin_settings(proxy.url, **{"bank_scope": "explicit", "bank_id": bank} | changes)
        host.prepare(settings=settings, **options or {})
        return host

    return prepare
