import pytest


@pytest.fixture(params=[True, False], ids=["plugin", "stock"])
def plugin(request):
    """Each fault also runs without the plugin, to prove that it bites."""
    return request.param
