import pytest

from tests.harness import HostError, eventually, tool
from tests.scenarios.store import inside

OSLO, MISO = "The staging database lives in Oslo.", "The cat is called Miso."
NOTES = [
    f"Cabinet {word}{number} holds drawer{number}." for number, word in enumerate(["north", "south"] * 40)
]


@pytest.mark.parametrize("fault", ["hang", "refuse"])
def test_a_new_store_takes_writes_during_an_outage_and_embeds_them_afterwards(host, fault):
    host.prepare(settings={"recall_deadline_sec": 0.5, "per_subdir_breaker_cooldown_sec": 1})
    host.provider.fail("embedding", fault)
    host.boot().texts()

    assert host.chat().say("Remember this.", tool("memory_save", text=OSLO)).clean
    assert host.restart().texts() == [OSLO]
    host.provider.heal()

    assert eventually(lambda: host.call(inside.search, OSLO) == [OSLO])
    assert not host.stats()["auto_recover"]


def test_an_open_breaker_stops_no_tool_from_opening_a_store_and_saving(host):
    host.start(settings={"per_subdir_breaker_threshold": 1, "per_subdir_breaker_cooldown_sec": 600})
    host.seed(NOTES[0])
    host.provider.fail("embedding", 500)
    host.chat().say("Anything?")
    host.call(inside.fail_next_load)
    host.chat().say("Anything now?")

    assert host.chat().say("Remember this.", tool("memory_save", text=OSLO)).clean

    assert OSLO in host.restart().texts()


def test_a_model_change_that_is_killed_partway(host, plugin):
    host.start(plugin)
    host.seed(*NOTES)
    host.provider.dimensions["newer"] = 64

    def from_the_last_batch_on(request):
        earlier = host.provider.requests("embedding", model="newer")
        return any(NOTES[-1] in each.texts for each in (request, *earlier))

    host.provider.fail("embedding", 401, model="newer", when=from_the_last_batch_on)
    host.switch_embedder("newer")
    host.shorten_stock_waits()
    host.chat().say("Anything?")
    if plugin:
        eventually(lambda: (host.stats()["embedding_swap"]["active"] or {}).get("done") == 64)
    host.kill()
    host.provider.heal()
    host.provider.forget_requests()

    host.boot()

    assert eventually(lambda: host.call(inside.search, NOTES[0]) == [NOTES[0]])
    sent = {text for request in host.provider.requests("embedding", model="newer") for text in request.texts}
    assert len(sent & set(NOTES[1:])) == (16 if plugin else 79)


def swap(host, **settings):
    host.start(settings={"embedding_swap_enabled": True, "embedding_swap_shadow_requests": 2, **settings})
    host.seed(OSLO, MISO)
    host.provider.dimensions["newer"] = 64
    host.switch_embedder("newer")


def asked_of(host, model, query):
    return any(query in request.texts for request in host.provider.requests("embedding", model=model))


def test_a_swap_recalls_with_the_old_model_until_real_queries_agree(host):
    swap(host)

    assert OSLO in host.chat().say("Where does the staging database live?").prompt
    assert host.call(inside.search, "cat called Miso") == [MISO] and asked_of(host, "http", "cat called Miso")
    eventually(lambda: host.stats()["embedding_swap"]["stats"]["swaps_completed"])

    assert host.call(inside.search, "the cat called Miso") == [MISO]
    assert not asked_of(host, "http", "the cat called Miso")


async def embed_query(query):
    from plugins._memory.helpers.memory import Memory

    return await (await Memory.get_by_subdir("default")).embed_query(query)


def test_a_swap_hears_of_a_failed_old_model_from_a_newer_hosts_embed_query(standin_host):
    source = standin_host.root / "plugins/_memory/helpers/memory.py"
    stock = source.read_text()
    try:
        source.write_text(f"{stock}\nMemory.embed_query = lambda m, q: m.db.embeddings.aembed_query(q)\n")
        swap(host := standin_host)
        host.provider.fail("embedding", 401, model="http")
        with pytest.raises(HostError, match="Unavailable"):
            host.call(embed_query, OSLO)
        eventually(lambda: any("swap needs you" in note["title"] for note in host.notifications()))
    finally:
        source.write_text(stock)


def test_a_swap_whose_old_model_is_gone_asks_and_takes_the_answer(host):
    swap(host)
    host.provider.fail("embedding", 401, model="http")
    assert host.call(inside.search, OSLO) == "Unavailable"
    eventually(lambda: any("swap needs you" in note["title"] for note in host.notifications()))

    assert host.post("stores", {"action": "swap", "accept": True}).json() == {"ok": True}

    assert eventually(lambda: host.call(inside.search, OSLO) == [OSLO])


async def score_read_back(query):
    from plugins._memory.helpers.memory import Memory

    memory = await Memory.get_by_subdir("default")
    (found,) = await memory.search_similarity_threshold(query, 1, 0.7)
    found.metadata.update(_consolidation_similarity=0.93, area="scribbled")
    await memory.search_similarity_threshold(query, 1, 0.7)
    return (await memory.db.aget_by_ids([found.metadata["id"]]))[0].metadata


def test_consolidation_reads_its_score_back_but_changes_nothing_stored(host):
    host.start()
    host.seed(OSLO)

    metadata = host.call(score_read_back, OSLO)

    assert (metadata["_consolidation_similarity"], metadata["area"]) == (0.93, "main")
    assert "_consolidation_similarity" not in host.memories()[0]


async def filtered_by_the_store(query):
    from plugins._memory.helpers.memory import Memory

    db = (await Memory.get_by_subdir("default")).db
    found = await db.asimilarity_search_with_relevance_scores(
        query, k=30, score_threshold=0.6, filter=lambda metadata: metadata["area"] == "main"
    )
    return [(doc.page_content, round(float(score), 4)) for doc, score in found]


def test_the_langchain_search_answers_as_stock_does(host):
    host.start("off")
    host.seed(*(f"Oslo database {' '.join(f'word{n}x{k}' for k in range(n))}" for n in range(25)))
    host.seed("Oslo database too", area="solutions")
    stock = host.call(filtered_by_the_store, "Oslo database")

    host.toggle(True)

    assert host.call(filtered_by_the_store, "Oslo database") == stock and len(stock) == 19
    assert host.call(inside.loaded) == {"default": "Handle"}
