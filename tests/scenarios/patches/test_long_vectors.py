"""An embedder whose vectors have length 9."""

from tests.harness import eventually
from tests.scenarios.patches.support import search, start, use

TOPICS = "kiln glaze,garden hose,tax return,piano lesson,ferry ticket,dentist visit,router reset,bread recipe"
# One shared word is far from a match by cosine, and 81 times nearer by the inner product.
FACTS = [f"{topic} noted" for topic in TOPICS.split(",")]


def test_a_forget_takes_only_the_named_memory_and_stock_still_finds_the_rest(host):
    host.provider.lengths["http"] = 9
    start(host, "ledger")
    host.seed(*FACTS)

    shown = use(host, "memory_forget", query="noted kiln glaze")
    assert [fact for fact in FACTS if fact in shown] == FACTS[:1]
    use(host, "memory_forget", query=FACTS[0])
    assert host.texts() == sorted(FACTS[1:])
    assert host.call(search, FACTS[2], "area == 'main'", 8, 0.7) == [FACTS[2]], "as consolidation asks"

    host.configure({"ledger_enabled": True})
    eventually(lambda: host.stats()["ledger"]["serving"])
    shown = use(host, "memory_forget", query="noted garden hose")
    assert [fact for fact in FACTS if fact in shown] == FACTS[1:2]
    use(host, "memory_forget", query=FACTS[1])
    assert host.texts() == sorted(FACTS[2:])

    host.toggle(False)
    host.seed("tax office address")
    assert host.call(search, FACTS[2])[0] == FACTS[2], "a newer vector does not outweigh ours"
