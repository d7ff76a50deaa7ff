import asyncio

import pytest

from helpers.coroutine_guard import close_inner_coro


def test_only_a_coroutine_that_never_started_is_closed():
    fresh, begun = asyncio.sleep(0, "fresh"), asyncio.sleep(0, "begun")
    begun.send(None)
    assert [close_inner_coro(item) for item in (fresh, fresh, begun, None)] == [True, False, False, False]
    with pytest.raises(RuntimeError, match="reuse"):
        fresh.send(None)
    with pytest.raises(StopIteration, match="begun"):
        begun.send(None)
