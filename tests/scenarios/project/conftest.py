from tests.scenarios.hindsight.conftest import bank, connect  # noqa: F401
from tests.services.fixtures import hindsight_url, proxy, server  # noqa: F401
