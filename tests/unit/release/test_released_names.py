"""The imports that a release's docs or console script named. One that moves leaves an alias behind."""

from pkgutil import resolve_name

import pytest


@pytest.mark.parametrize(
    "name",
    [
        "cli.main:main",
        "coroutine_guard:close_inner_coro",
        "coroutine_guard:on_long_sleep_tick",
        "store.environment:Environment",
        "store.environment:Policy",
        "store.store:Store",
    ],
)
def test_it_can_still_be_imported(name):
    assert callable(resolve_name(f"helpers.{name}"))
