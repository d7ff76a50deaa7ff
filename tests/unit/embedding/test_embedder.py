import asyncio

from helpers.embedding.guarded import EmbedderGuards, GuardedEmbedder
from helpers.embedding.limits import EmbedderLimits
from helpers.runtime import Runtime
from tests.unit.fakes import settings


class LikeTheHosts:
    """It runs its rate limiter on the thread's loop, which nest_asyncio makes if there is none."""

    def __init__(self):
        self.loops = []

    def embed_query(self, text):
        try:
            self.loops.append(asyncio.get_event_loop())
        except RuntimeError:
            self.loops.append(asyncio.new_event_loop())
            asyncio.set_event_loop(self.loops[-1])
        return self.loops[-1].run_until_complete(asyncio.sleep(0, [1.0]))


def test_an_embedding_call_leaves_no_event_loop_open(tmp_path):
    runtime, model = Runtime(tmp_path, settings), LikeTheHosts()
    guards = EmbedderGuards(runtime.memory, runtime.bulkhead, settings)
    embedder = GuardedEmbedder(
        model, "default", guards, EmbedderLimits("m", runtime.clock, runtime.events, list)
    )

    assert embedder.embed_query("kiln") == asyncio.run(embedder.aembed_query("kiln")) == [1.0]
    assert [loop.is_closed() for loop in model.loops] == [True, True]
