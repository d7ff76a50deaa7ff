import asyncio
import weakref
from contextlib import closing
from contextvars import ContextVar, copy_context

from helpers.host.timers import sweep_cancelled_timers

caller = ContextVar("caller")


class Chat:
    pass


def test_cancelled_timers_let_go_of_their_chat_and_live_ones_stay():
    with closing(asyncio.new_event_loop()) as loop:
        loop._nest_patched = True
        context, live = copy_context(), [loop.call_later(delay, print) for delay in (700, 60)]
        context.run(caller.set, Chat())
        chat = weakref.ref(context[caller])
        for _ in range(60):  # Too few for asyncio's own sweep, which nest_asyncio lacks.
            loop.call_later(600, print, context=context).cancel()
        del context
        loop.run_until_complete(asyncio.sleep(0))
        assert chat()

        sweep_cancelled_timers([loop])
        loop.run_until_complete(asyncio.sleep(0))
        assert not chat()
        assert loop._scheduled == live[::-1]
