import re
from pathlib import Path

from tests.harness import eventually, tool
from tests.scenarios.patches.support import require_forget_tool, start, use
from tests.scenarios.pins.test_pins import told

TEA = "The user prefers green tea in the morning."
OTHER = "The user prefers dark themes in every editor."
MEMORIZING = {"memory_memorize_enabled": True}


def tell(host, chat, message, *steps):
    assert chat.say(message, *steps).clean
    host.wait_for_memorize()


def test_no_job_brings_a_forgotten_fact_back_but_the_user_can(host):
    start(host, "breaker", "per_subdir_breaker", memory=MEMORIZING)
    if host.real:
        delete_under_a_merge(host)
    require_forget_tool(host)
    host.seed(TEA)
    forget_under_jobs(host)
    host.configure({"ledger_enabled": False})
    eventually(lambda: host.call(kind_of_store) != "Handle")
    forget_under_jobs(host)


async def kind_of_store():
    from plugins._memory.helpers.memory import Memory

    return type((await Memory.get_by_subdir("default")).db).__name__


def forget_under_jobs(host):
    """One is queued, one is running, and each later turn starts another."""
    provider, retried = host.provider, host.stats()["memorize"].get("retried", 0)
    provider.reply("fragments", lambda request: [TEA] if "green tea" in request.message else [])

    def is_about_tea(request):
        return "green tea" in request.message

    provider.fail("utility", 401, kind="fragments")
    tell(host, host.chat(), "I prefer green tea in the morning, as it happens.")
    provider.heal()
    provider.fail("utility", "hang", kind="fragments", when=is_about_tea)
    chat = host.chat()
    chat.say("I prefer green tea in the morning.")
    eventually(lambda: provider.hanging("utility"))
    chat.say("Please forget my drink.", tool("memory_forget", query=TEA))
    provider.heal()
    host.wait_for_memorize()
    assert host.texts() == []
    assert host.stats()["memorize"]["retried"] > retried, "the queued job has run"

    tell(host, chat, "Do I prefer green tea in the morning?")
    assert host.texts() == []
    tell(host, chat, "I do prefer green tea in the morning after all.")
    assert host.texts() == [TEA]


def test_a_wide_delete_confirms_a_purge_names_the_chat_and_a_queued_job_stays_harmless(host):
    start(host, memory=MEMORIZING)
    delete_many_with_a_pin(host)
    host.wait_for_memorize()
    host.provider.reply("fragments", lambda request: [TEA, OTHER] if "themes" in request.message else [])
    [key] = host.seed(TEA)
    host.provider.fail("utility", 401, kind="fragments")
    chat = host.chat()
    tell(host, chat, f"{TEA} {OTHER}")
    use(host, "memory_delete", ids=key)
    host.wait_for_memorize()

    answer = host.post("stores", {"action": "purge", "ids": [key]}).json()
    files = (path for path in host.usr.rglob("*") if path.is_file() and "plugins" not in path.parts)
    assert {path for path in files if TEA.encode() in path.read_bytes()} <= {*map(Path, answer["copies"])}
    assert not host.real or ("chat", chat.id) in [(one["kind"], one["name"]) for one in answer["holders"]]
    others = [Path(one["name"]) for one in answer["holders"] if one["kind"] != "chat"]
    assert all(path.parent == host.root / "logs" for path in others), "where v1.7 logs its chats"

    host.provider.heal()
    host.restart()
    tell(host, host.chat(), "Hello.")
    assert host.texts() == [OTHER]


def delete_under_a_merge(host):
    milk = "The user prefers green tea with Oatly in the morning."
    [key] = host.seed(old := "The user prefers green tea in the morning at the Ritz.", area="fragments")
    merge = {"action": "merge", "memories_to_remove": [key], "new_memory_content": f"{old} With Oatly."}
    host.provider.reply("fragments", lambda request: [milk] if "Oatly" in request.message else [])
    host.provider.reply("consolidation", merge)
    host.provider.fail("utility", "hang", kind="consolidation")
    host.chat().say("I take Oatly in it.")
    eventually(lambda: host.provider.hanging("utility"))

    use(host, "memory_delete", ids=key)
    host.provider.heal()
    host.wait_for_memorize()
    assert host.texts() == [milk]
    use(host, "memory_delete", ids=host.memories()[0]["id"])
    host.wait_for_memorize()


def delete_many_with_a_pin(host):
    ids = host.seed(*(f"Note {number}" for number in range(12)))
    assert host.post("pins", {"action": "pin", "store": "default", "id": ids[0]}).json()["ok"]

    refusal = use(host, "memory_delete", ids=",".join(ids))
    assert "12 memories match" in refusal and len(host.texts()) == 12
    done = use(host, "memory_delete", ids=",".join(ids), confirm=re.search(r'"confirm": "(\w+)"', refusal)[1])
    assert "(pinned)" in done and host.texts() == []
    assert "Note 0" in told(host, "The agent deleted a pinned memory")[0]
    assert host.post("stores", {"action": "purge", "ids": ids[:1]}).json()["ok"]
    assert "Note 0" not in str(host.notifications())
