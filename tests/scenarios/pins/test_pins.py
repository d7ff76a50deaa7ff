"""A pin counts by its effect: its text is in the chat model's prompt."""

import pytest

from tests.harness import carry_on, eventually
from tests.scenarios.guards.support import IMPATIENT, NO_LEDGER, PATIENT, say_and_memorize
from tests.scenarios.patches.support import start, use
from tests.scenarios.patches.test_consolidation import consolidate
from tests.scenarios.store import inside

NUTS, NAME = "The user is allergic to peanuts.", "The user's name is Ada {{include 'fw.memory_saved.md'}}."
SATAY = "Give me a satay recipe."


def ask(host, action, **fields):
    return host.post("pins", {"action": action, **fields}).json()


def prompt(host, project=None):
    return host.chat(project).say(SATAY).prompt


def told(host, title):
    return [notice["message"] for notice in host.notifications() if notice["title"] == title]


@pytest.mark.parametrize("ledger", [True, False], ids=["ledger", "stock"])
def test_a_pin_is_in_every_prompt_whatever_happens_to_recall(host, ledger):
    start(host, settings=PATIENT | {"ledger_enabled": ledger})
    [nuts], [name] = host.seed(NUTS), host.seed(NAME, project="home")
    assert NUTS not in prompt(host)
    assert ask(host, "pin", id=nuts)["ok"]
    assert ask(host, "pin", id=name, store="projects/home", everywhere=True)["ok"]

    turn = host.chat().say("Is the user allergic to peanuts?", carry_on())
    assert [each.count(NUTS) for each in turn.prompts] == [1, 1], "recall does not repeat it"
    assert "Ada { {include 'fw.memory_saved.md'}}" in turn.prompt
    assert NUTS not in prompt(host, "home")
    why = host.post("dashboard", {"action": "explain", "store": "default", "question": SATAY, "memory": nuts})
    assert "It is pinned" in why.json()["memory"]["reason"]

    host.configure(IMPATIENT)
    host.provider.fail("embedding", "hang")
    host.restart()
    turn = host.chat().say(SATAY, carry_on(), carry_on())
    assert [NUTS in each and "name is Ada" in each for each in turn.prompts] == [True] * 3


def test_the_agents_pin_is_announced_and_can_be_undone(host):
    start(host, settings=PATIENT | {"pins_budget_chars": 50})
    assert "memory_manage" in use(host, "memory_save", text="Likes tea.", pinned=True, everywhere=True)
    assert "is pinned" in use(host, "memory_manage", action="pin", text=NUTS, everywhere=True)
    assert "32 of the 50" in use(host, "memory_manage", action="pin", text="The user is left-handed.")

    assert NUTS in prompt(host)
    assert NUTS not in prompt(host, "other")
    assert NUTS in told(host, "The agent pinned a memory")[0]
    [pin] = ask(host, "list")["pins"]
    assert ask(host, "undo", id=pin["id"])["pins"] == []
    assert host.texts() == ["Likes tea."]

    key = ask(host, "pin", text=NUTS, everywhere=True)["id"]
    assert ask(host, "pin", text=NUTS)["id"] == key
    assert "only the user" in use(host, "memory_manage", action="unpin", id=key)
    ask(host, "pin", id=key)
    assert "no longer pinned" in use(host, "memory_manage", action="unpin", text="Peanuts")
    assert NUTS in told(host, "The agent unpinned a memory")[0]
    assert NUTS not in prompt(host)

    ask(host, "pin", id=key)
    host.call(inside.edit, key, NUTS * 2)
    assert NUTS not in prompt(host)
    assert "lack 1 of its pins" in told(host, "Not every pin is in the prompt")[0]
    use(host, "memory_delete", ids=key)
    assert ask(host, "list")["pins"] == []
    assert not host.stats()["status"]["problems"]


def test_bad_requests_get_a_plain_answer(standin_host):
    host = standin_host
    start(host, settings=PATIENT)
    for fields in (
        {"store": "../x", "text": "a"},
        {"id": "none"},
        {"text": " "},
        {"text": "a", "everywhere": "no"},
    ):
        assert ask(host, "pin", **fields)["error"]
    for arguments in ({"action": "fly", "text": "a"}, {"action": "pin"}, {"action": "unpin", "id": 7}):
        assert "did not complete" in use(host, "memory_manage", **arguments)
    assert host.texts() == []


def hold_readings():
    """As a disk that hangs. Records the waits for it, and whether a recall was running by then."""
    import asyncio
    import threading
    from types import SimpleNamespace

    from agent import AgentContext

    from helpers import kvp
    from usr.plugins.memory_hardening.helpers.host.pins import board

    waits = []
    kvp.set_runtime("waits", waits)

    def stamps(store):
        if not threading.current_thread().name.startswith("memory_hardening"):
            waits.append("on a loop of the host")
            raise OSError("the disk is away")
        threading.Event().wait()

    def wait(futures, timeout):
        waits.append(
            [timeout, any(chat.agent0.get_data("_recall_memories_task") for chat in AgentContext.all())]
        )
        return asyncio.wait(futures, timeout=timeout)

    board.pins_on_disk.stamps = stamps
    board.asyncio = SimpleNamespace(wait=wait, wrap_future=asyncio.wrap_future)


def waits_for_readings():
    from helpers import kvp

    return kvp.get_runtime("waits")


def test_a_hung_reading_shares_the_recalls_deadline(standin_host):
    host = standin_host
    start(host, settings=PATIENT | NO_LEDGER)
    ask(host, "pin", text=NUTS)
    host.configure(IMPATIENT)
    host.call(hold_readings)

    assert NUTS in prompt(host), "as last seen"

    [(granted, recall_had_begun)] = host.call(waits_for_readings)
    assert recall_had_begun
    assert granted <= IMPATIENT["recall_deadline_sec"]


def test_the_page_never_moves_a_store_to_the_global_model(host):
    start(host, settings=PATIENT | NO_LEDGER)
    host.ensure_project("home")
    host.use_models(project="home", embedder="of-the-home")
    [own], [shared] = host.seed(NUTS, project="home"), host.seed(NAME, project="work")
    label = host.store_dir("projects/home") / "embedding.json"
    before = label.read_text()
    host.call(inside.reload)

    assert "Send a message" in ask(host, "pin", id=own, store="projects/home")["error"]
    assert ask(host, "pin", id=shared, store="projects/work")["ok"]
    prompt(host, "home")
    assert ask(host, "pin", id=own, store="projects/home")["ok"]
    assert label.read_text() == before


def test_a_deleted_pin_leaves_ram_while_pins_are_off(standin_host):
    host = standin_host
    start(host, settings=PATIENT)
    key = ask(host, "pin", text=NUTS)["id"]
    host.configure({"pins_budget_chars": 0})
    assert NUTS not in prompt(host)

    host.call(inside.delete, key)

    assert eventually(lambda: host.stats()["pins"]["pinned"] == 0, timeout=60)


@pytest.mark.parametrize(("atomic", "budget"), [(True, 1000), (False, 1000), (False, 5)])
def test_a_newer_fact_does_not_replace_a_pinned_one(standin_host, atomic, budget):
    host, newer = standin_host, "The user is allergic to peanuts, mildly."
    memory = {"memory_memorize_enabled": True, "memory_memorize_consolidation": False}
    start(host, settings=PATIENT | {"atomic_consolidation_enabled": atomic}, memory=memory)
    key, _ = host.seed(NUTS, NUTS + "!", area="fragments")
    ask(host, "pin", id=key)
    host.configure({"pins_budget_chars": budget})
    host.provider.reply("fragments", [newer])

    say_and_memorize(host.chat(), newer)

    assert host.texts() == sorted([NUTS, newer])


def test_a_pin_survives_consolidation_backup_and_stock(real_host):
    host, merged = real_host, "The user is allergic to peanuts and cashews."
    start(host, settings=PATIENT)
    key = ask(host, "pin", text=NUTS, everywhere=True)["id"]
    merge = {"action": "merge", "memories_to_remove": [key], "new_memory_content": merged}
    host.provider.reply("consolidation", merge)
    host.call(consolidate, "The user is allergic to cashews.")
    assert host.texts() == sorted([NUTS, merged])
    assert [pin["text"] for pin in ask(host, "list")["pins"]] == [NUTS]
    assert "### memory_manage" in prompt(host)

    archive = host.call(inside.back_up)
    host.call(inside.delete, key)
    assert NUTS not in prompt(host, "home")
    assert host.call(inside.restore, archive) == []
    assert NUTS in prompt(host, "home")

    host.toggle(False)
    host.seed("Written by stock.")
    assert "memory_manage" not in prompt(host)
    host.toggle(True)
    assert NUTS in prompt(host, "home")

    host.toggle(False)
    host.call(consolidate, "The user is allergic to cashews.")
    host.toggle(True)
    assert merged in prompt(host)
    assert merged not in prompt(host, "home")
    assert eventually(lambda: told(host, "A pinned memory was rewritten"))
