import re

import pytest

from tests.scenarios.patches.support import start, switch_on, use

UNRELATED = ["Lunch is at noon.", "Badges open the gate.", "Invoices go out monthly."]


async def insert_at_once(text, times):
    import asyncio

    from plugins._memory.helpers.memory import Memory

    store = await Memory.get_by_subdir("default")
    return await asyncio.gather(*(store.insert_text(text, {"area": "main"}) for _ in range(times)))


@pytest.mark.parametrize("ledger", [True, False])
def test_the_same_text_is_stored_once_in_an_area(host, ledger):
    start(host, "no_duplicates", settings={"ledger_enabled": ledger})
    assert len(set(host.call(insert_at_once, "Twice.", 2))) == 2

    switch_on(host, "no_duplicates")
    assert len(set(host.call(insert_at_once, "Once.", 3))) == 1
    assert "already in memory" in use(host, "memory_save", text="Once.", topic="counting")
    assert [memory["topic"] for memory in host.memories() if memory["text"] == "Once."] == ["counting"]
    host.seed("Once.", area="solutions")
    assert host.texts() == ["Once.", "Once.", "Twice.", "Twice."]


def test_forget_matches_content_and_ids_but_no_metadata_word(real_host):
    host = real_host
    if "include_exact" not in (host.root / "plugins/_memory/helpers/memory.py").read_text():
        pytest.skip("This Agent Zero's forget has no exact match.")
    start(host, "safe_forget")
    host.seed(*UNRELATED)
    use(host, "memory_forget", query="main")
    assert host.texts() == []

    switch_on(host, "safe_forget")
    kept = [*UNRELATED, "The remaining domains expire soon."]
    lunch, *_ = host.seed(*kept, "Deploy only after review, tests, approval and merging into main.")
    assert "no memory has the key 'aera'" in use(
        host, "memory_forget", query="Lunch", filter="aera != 'main'"
    )
    use(host, "memory_forget", query="main")
    assert host.texts() == sorted(kept)
    use(host, "memory_forget", query=lunch)
    assert host.texts() == sorted(kept[1:])


def test_a_wide_forget_needs_confirming_and_one_undo_reverts_it(real_host):
    host = real_host
    start(host)
    ids = host.seed(*(f"Printer queue note {number}" for number in range(30)), area="fragments")
    host.seed(*UNRELATED)
    everything = host.texts()
    forget = {"query": "Printer queue note", "filter": "area == 'fragments'"}

    refusal = use(host, "memory_forget", confirm=True, **forget)
    assert "30 memories match" in refusal and sum(key in refusal for key in ids) == 20
    assert host.texts() == everything

    use(host, "memory_forget", confirm=re.search(r'"confirm": "(\w+)"', refusal)[1], **forget)
    assert host.texts() == sorted(UNRELATED)
    latest = host.post("stores", {"action": "history", "store": "default"}).json()["changes"][0]
    host.post("stores", {"action": "undo", "store": "default", "change": latest["id"]})
    assert host.texts() == everything


def test_arguments_work_as_models_send_them(real_host):
    host = real_host
    start(host, "tool_arguments")
    host.shorten_stock_waits(0)
    use(host, "memory_save", text="Parking permits renew in March.", area="office")
    assert "renew in March" not in host.chat().say("Parking permits renew when?").prompt

    switch_on(host, "tool_arguments")
    use(host, "memory_save", text="Visitor badges expire daily.", area="office")
    assert "expire daily" in host.chat().say("Visitor badges expire when?").prompt
    assert "renew in March" in host.chat().say("Parking permits renew when?").prompt
    assert "expire daily" in use(host, "memory_load", query="Visitor badges", filter="area=='office'")
    use(host, "memory_save", text="Reboot the router.", area=" Solution")
    assert {memory["area"] for memory in host.memories()} == {"office", "solutions"}
    assert "from 0 to 1" in use(host, "memory_forget", query="Visitor badges", threshold="high")
    use(host, "memory_forget", query="Visitor badges expire daily", threshold="0.7", filter="area=='office'")
    use(host, "memory_delete", ids=[memory["id"] for memory in host.memories() if "router" in memory["text"]])
    assert host.texts() == ["Parking permits renew in March."]


async def stored_as_json(text):
    import json

    import numpy
    from plugins._memory.helpers.memory import Memory

    store = await Memory.get_by_subdir("default")
    odd = {"score": numpy.float32(0.5), "kind": Memory.Area.MAIN, "tags": {"x"}}
    metadata = store.get_document_by_id(await store.insert_text(text, odd)).metadata
    try:
        return json.loads(json.dumps({key: metadata[key] for key in ("score", "kind", "tags")}))
    except TypeError:
        return None


def test_metadata_is_stored_as_plain_json(real_host):
    host = real_host
    start(host, "plain_metadata", settings={"ledger_enabled": False})  # A ledger holds nothing else anyway.
    assert host.call(stored_as_json, "Before.") is None
    switch_on(host, "plain_metadata")
    assert host.call(stored_as_json, "After.") == {"score": 0.5, "kind": "main", "tags": ["x"]}


async def delete_with_what_refers(how):
    """What is left, and whether the host's scan of every memory ran on this loop."""
    from plugins._memory.helpers.memory import Memory

    store, scans = await Memory.get_by_subdir("default"), []
    await store.delete_documents_by_ids(list(store.db.get_all_docs()))
    scan = store._find_related_docs_by_ids
    store._find_related_docs_by_ids = lambda *arguments: scans.append(1) or scan(*arguments)
    key = await store.insert_text("Kiln temperature.", {})
    references = {
        "Listed": [{"from": key}],
        "Joined": f"other,{key}",
        "Mentioned": f"see {key}",
        "Empty": None,
    }
    for text, value in references.items():
        await store.insert_text(text, {"sources": value})
    if how == "delete":
        await store.delete_documents_by_ids([key], cascade=True)
    else:
        await store.delete_documents_by_query("Kiln temperature.", 0.95, cascade=True)
    return sorted(doc.page_content for doc in store.db.get_all_docs().values()), bool(scans)


def test_a_cascade_deletes_what_stocks_does_without_holding_the_loop(real_host):
    if "cascade" not in (real_host.root / "plugins/_memory/helpers/memory.py").read_text():
        pytest.skip("This Agent Zero's delete has no cascade.")
    start(real_host, plugin="off")

    for on in (False, True):
        real_host.toggle(on)
        for how in ("delete", "forget"):
            assert real_host.call(delete_with_what_refers, how) == [["Empty", "Mentioned"], not on]
