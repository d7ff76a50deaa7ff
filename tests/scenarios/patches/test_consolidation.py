from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import eventually
from tests.scenarios.patches.support import start, switch_on
from tests.scenarios.store import inside

OLD = "The project uses Postgres version 14."
NEW = "The project uses Postgres version 16."
MERGED = "The project uses Postgres 16, upgraded from 14."


async def consolidate(*facts, stock_timeout=60):
    import asyncio

    import initialize
    from agent import AgentContext
    from plugins._memory.helpers.memory_consolidation import create_memory_consolidator

    agent = AgentContext(initialize.initialize_agent()).agent0
    consolidator = create_memory_consolidator(agent, processing_timeout_seconds=stock_timeout)
    await asyncio.gather(*(consolidator.process_new_memory(fact, "main", {"area": "main"}) for fact in facts))


async def restart_with(*texts):
    from plugins._memory.helpers.memory import Memory

    store = await Memory.get_by_subdir("default")
    await store.delete_documents_by_ids(list(store.db.get_all_docs()))
    return [await store.insert_text(text, {}) for text in texts]


def test_an_unsound_decision_deletes_nothing_and_the_fact_is_kept(real_host):
    host, unrelated = real_host, "Lunch is served at noon."

    def texts_after(decision):
        old, other = host.call(restart_with, OLD, unrelated)
        host.provider.reply("consolidation", decision(old, other))
        host.call(consolidate, NEW)
        return set(host.texts())

    decisions = [
        lambda old, other: {"action": "merge", "memories_to_remove": [old]},
        lambda old, other: {
            "action": "merge",
            "memories_to_remove": [old, other],
            "new_memory_content": MERGED,
        },
        lambda old, other: {"action": "replace", "memories_to_remove": [old], "new_memory_content": " "},
        lambda old, other: {"action": "update", "memories_to_update": [{"id": other, "new_content": MERGED}]},
        lambda old, other: {"action": "update", "memories_to_update": "yes"},
        lambda old, other: {
            "action": "merge",
            "memories_to_remove": [old],
            "new_memory_content": MERGED,
            "metadata": 5,
        },
        lambda old, other: "I think that these should be merged.",
    ]
    start(host, "atomic_consolidation")
    assert texts_after(decisions[0]) == {unrelated}
    assert texts_after(decisions[1]) == {MERGED}

    switch_on(host, "atomic_consolidation")
    for decision in decisions:
        assert texts_after(decision) == {OLD, NEW, unrelated}


@pytest.mark.parametrize("ledger", [True, False])
def test_originals_go_only_with_their_replacement_and_a_timeout_keeps_the_fact(real_host, ledger):
    host = real_host

    def merge():
        [old] = host.call(restart_with, OLD)
        host.provider.reply(
            "consolidation", {"action": "merge", "memories_to_remove": [old], "new_memory_content": MERGED}
        )
        host.call(consolidate, NEW, stock_timeout=3)
        return set(host.texts())

    start(host, "atomic_consolidation", settings={"ledger_enabled": ledger, "consolidation_timeout_sec": 3})
    host.provider.fail("embedding", "hang", when=lambda request: MERGED in request.texts)
    assert OLD not in merge()

    switch_on(host, "atomic_consolidation")
    assert merge() == {OLD, NEW}
    host.provider.heal()
    host.configure({"consolidation_timeout_sec": 60})
    assert merge() == {MERGED}


def test_a_merge_is_one_change_that_one_undo_reverts(real_host):
    host = start(real_host)
    [old] = host.seed(OLD)
    host.provider.reply(
        "consolidation", {"action": "merge", "memories_to_remove": [old], "new_memory_content": MERGED}
    )
    host.call(consolidate, NEW)
    assert host.texts() == [MERGED]

    latest = host.post("stores", {"action": "history", "store": "default"}).json()["changes"][0]
    assert latest["cause"] == "consolidation"
    host.post("stores", {"action": "undo", "store": "default", "change": latest["id"]})
    assert host.texts() == [OLD]


def test_an_edit_made_while_the_replacement_is_embedded_is_kept(real_host):
    host = start(real_host, settings={"recall_deadline_sec": 60})
    [old] = host.seed(OLD)
    decision = {"action": "merge", "memories_to_remove": [old], "new_memory_content": MERGED}
    host.provider.reply("consolidation", decision)
    host.provider.fail("embedding", "hang", when=lambda request: MERGED in request.texts)

    with ThreadPoolExecutor() as beside:
        merging = beside.submit(host.call, consolidate, NEW)
        eventually(lambda: host.provider.hanging("embedding"))
        host.call(inside.edit, old, "Edited meanwhile.")
        host.provider.heal()
        merging.result()

    assert host.texts() == ["Edited meanwhile.", MERGED]


def test_an_update_whose_target_has_just_gone_is_not_lost(real_host):
    host = real_host

    def update_two():
        first, second = host.call(restart_with, OLD, "The project uses Postgres replicas.")
        updates = [
            {"id": first, "new_content": "First updated."},
            {"id": second, "new_content": "Second updated."},
        ]

        def decide(request):
            host.post("/api/plugins/_memory/memory_dashboard", {"action": "delete", "memory_id": first})
            return {"action": "update", "memories_to_update": updates}

        host.provider.reply("consolidation", decide)
        host.call(consolidate, NEW)
        return [text for text in host.texts() if "updated" in text]

    start(host, "atomic_consolidation")
    assert update_two() == ["Second updated."]
    switch_on(host, "atomic_consolidation")
    assert update_two() == ["First updated.", "Second updated."]


def test_an_update_that_repeats_one_text_keeps_that_memory(real_host):
    host = start(real_host)
    same, changed = host.seed(OLD, "The project uses Postgres replicas.")
    updates = [{"id": same, "new_content": OLD}, {"id": changed, "new_content": MERGED}]
    host.provider.reply("consolidation", {"action": "update", "memories_to_update": updates})
    host.call(consolidate, NEW)
    assert set(host.texts()) - {NEW} == {OLD, MERGED}  # v1.7 stores the new fact beside an update.


def test_of_two_overlapping_jobs_the_second_sees_the_firsts_result(real_host):
    host, facts = real_host, (NEW, "The project uses Postgres version 16 with replicas.")

    def decisions_that_saw_the_other():
        host.call(restart_with, OLD)
        host.provider.forget_requests()
        host.call(consolidate, *facts)
        asked = host.provider.requests("utility", kind="consolidation")
        return sum(f"Content: {fact}" in request.message for request in asked for fact in facts)

    start(host, "atomic_consolidation")
    host.provider.fail("utility", "slow", kind="consolidation", seconds=2)
    assert decisions_that_saw_the_other() == 0
    switch_on(host, "atomic_consolidation")
    assert decisions_that_saw_the_other() == 1


def test_without_consolidation_a_fact_replaces_its_twin_only_once_it_is_stored(host):
    def memorize():
        host.provider.forget_requests()
        host.chat().say("Note this.")
        host.wait_for_memorize()
        return host.texts()

    memory = {"memory_memorize_enabled": True, "memory_memorize_consolidation": False}
    settings = {"ledger_enabled": False, "memorize_queue_enabled": False, "per_subdir_breaker_enabled": False}
    start(
        host,
        "atomic_consolidation",
        memory=memory | {"memory_memorize_replace_threshold": 0.8},
        settings=settings,
    )
    host.provider.reply("fragments", [NEW])

    def is_after_the_search(request):
        """The search for twins embeds the same text first."""
        return any(NEW in r.texts for r in host.provider.requests("embedding"))

    host.provider.fail("embedding", 401, when=is_after_the_search)
    host.seed(OLD, area="fragments")
    assert memorize() == []

    switch_on(host, "atomic_consolidation")
    host.seed(OLD, area="fragments")
    assert memorize() == [OLD]
    host.provider.heal()
    assert memorize() == [NEW]


@pytest.mark.parametrize("consolidating", [True, False])
def test_a_retried_job_never_replaces_a_newer_fact(real_host, consolidating):
    host, memory = real_host, {"memory_memorize_enabled": True, "memory_memorize_replace_threshold": 0.8}
    start(
        host,
        settings={"per_subdir_breaker_enabled": False},
        memory=memory | {"memory_memorize_consolidation": consolidating},
    )
    host.provider.fail("utility", 401, kind="fragments")
    host.chat().say("We run version fourteen.")
    host.wait_for_memorize()
    host.provider.heal()
    [newer] = host.seed(NEW, area="fragments")
    host.provider.reply("fragments", lambda request: [OLD] if "fourteen" in request.message else [])
    host.provider.reply(
        "consolidation", {"action": "merge", "memories_to_remove": [newer], "new_memory_content": OLD}
    )

    host.chat().say("Hello.")
    host.wait_for_memorize()

    assert host.texts() == [OLD, NEW]
