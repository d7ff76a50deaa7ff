from tests.scenarios.hindsight.conftest import bank, lend, running, settings, shared_host  # noqa: F401
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
