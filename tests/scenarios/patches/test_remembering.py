"""How facts get in and are corrected, from one chat to the next."""

import re

from tests.harness import answer, eventually, tool
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.patches.support import start, switch_on, use

MEMORIZING = {"memory_memorize_enabled": True}
NUTS, GERMAN = "The user is allergic to peanuts", "Der Kunde bevorzugt Rechnungen auf Papier."
OSLO, DUBLIN, PARIS = (f"The staging database is in {city}." for city in ("Oslo", "Dublin", "Paris"))


def tell(host, message, reply, *steps, chat=None):
    """Returns the kinds of the utility model's calls, without those for solutions."""
    host.provider.forget_requests()
    host.provider.reply("fragments", reply)
    (chat or host.chat()).say(message, *steps)
    host.wait_for_memorize()
    host.provider.reply("fragments", [])
    kinds = (request.kind for request in host.provider.requests("utility"))
    return [kind for kind in kinds if kind in ("fragments", "keywords", "consolidation")]


def asked(host, message):
    prompt = host.chat().say(message).prompt
    host.wait_for_memorize()
    return prompt


def replacing(text):
    def decide(request):
        ids = re.findall(r"^ID: (\S+)", request.message, re.MULTILINE)
        return {"action": "replace", "memories_to_remove": ids, "new_memory_content": text}

    return decide


def test_facts_get_in_from_any_reply_and_dropped_lines_can_be_kept(host):
    start(host, "fact_admission", settings=PATIENT, memory=MEMORIZING)
    has_filter = (host.root / "plugins/_memory/helpers/memory_quality.py").exists()
    personal = [GERMAN, "User's name is Al", "User ran a marathon"]
    tell(host, "Note this.", [{"fact": "The project uses tabs in every file."}, *personal * has_filter])
    [as_dictionary] = host.texts()
    assert as_dictionary.startswith("{'fact'")
    for line in host.post("dropped", {"action": "list"}).json()["dropped"]:
        assert host.post("dropped", {"action": "dismiss", "id": line["id"]}).json()["ok"]

    switch_on(host, "fact_admission")
    assert tell(host, "I cannot eat peanuts.", 'Sorry, "that" is beyond me.') == ["fragments"] * 2
    assert host.texts() == [as_dictionary]
    reply = f'See [1] and {{this}}: {{"memories": [{{"fact": "{NUTS}"}}{"," * host.real}]}}'
    calls = tell(host, "Good day.", lambda request: reply if "cannot eat" in request.message else personal)
    assert calls == ["fragments"] * 2  # Its own and the queued one's.
    facts = [as_dictionary, NUTS, *personal]
    assert host.texts() == sorted(facts)

    host.seed(OSLO)
    facts.append(OSLO)
    reworded = "The staging database is hosted in Oslo."
    assert tell(host, "Where is the staging database?", [reworded], answer(reworded)) == ["fragments"]
    tell(host, "Go on.", [OSLO], tool("memory_load", query="staging database"))
    assert OSLO not in host.provider.requests("utility", kind="fragments")[0].message
    assert host.texts() == sorted(facts)
    if not has_filter:
        assert host.stats()["patches"]["quality_report"]["status"] == "stepped_aside"
        return

    key = "sk-proj-4fJ9xQ2mL7vB1nR8tY3wZ6cK0dH5gS"
    tell(host, "Note this.", ["Hello", f"The temporary key is {key}"])
    secret, greeting = host.post("dropped", {"action": "list"}).json()["dropped"]
    assert key not in secret["text"] and "greeting" in greeting["reason"]
    assert host.post("dropped", {"action": "keep", "id": secret["id"]}).json()["dropped"] == [greeting]
    assert host.texts() == sorted([*facts, secret["text"]])
    assert not host.post("dropped", {"action": "keep", "id": secret["id"]}).json()["ok"]

    [hello] = host.seed("Hello")
    assert host.post("stores", {"action": "purge", "store": "default", "ids": [hello]}).json()["ok"]
    assert host.post("dropped", {"action": "list"}).json()["dropped"] == []


def test_a_correction_wins_across_areas_and_the_earlier_fact_is_found_on_request(real_host):
    host = start(real_host, "corrections", settings=PATIENT, memory=MEMORIZING)
    old_chat, unheard = host.chat(), host.chat()
    tell(host, OSLO, [OSLO], tool("memory_save", text=OSLO), chat=old_chat)
    host.provider.reply("consolidation", replacing(DUBLIN))
    tell(host, "We moved it to Dublin.", [DUBLIN])
    assert host.texts() == [DUBLIN, OSLO]

    switch_on(host, "corrections")
    host.post("/api/plugins/_memory/memory_dashboard", {"action": "delete", "memory_id": id_of(host, DUBLIN)})
    distant = "Dublin hosts staging."  # Close enough only because the message tells of a change.
    assert tell(host, "We moved it to Dublin.", [distant]) == ["fragments", "consolidation"]
    for chat in (old_chat, unheard):  # The second stands for one whose state a restart has emptied.
        assert tell(host, "Write a poem.", [OSLO], chat=chat) == ["fragments"]
    assert host.texts() == [DUBLIN]

    prompt = asked(host, "Where is the staging database?")
    assert DUBLIN in prompt and "Oslo" not in prompt
    assert OSLO in asked(host, "Where was the staging database before?")
    assert OSLO not in use(host, "memory_load", query="staging database")
    assert OSLO in use(host, "memory_load", query="staging database previously")

    latest = host.post("stores", {"action": "history", "store": "default"}).json()["changes"][0]
    host.post("stores", {"action": "undo", "store": "default", "change": latest["id"]})
    assert host.texts() == [OSLO]

    key = host.post("pins", {"action": "pin", "id": id_of(host, OSLO)}).json()["id"]
    host.provider.reply("consolidation", replacing(PARIS))
    tell(host, "We moved it to Paris.", [PARIS])
    assert re.search(f"{OSLO} .may be outdated.*{PARIS}", asked(host, "Hello."))
    assert eventually(lambda: any("may be outdated" in each["title"] for each in host.notifications()))
    [pin] = host.post("pins", {"action": "take_correction", "id": key}).json()["pins"]
    assert (pin["text"], pin["correction"], host.texts()) == (PARIS, None, [PARIS])
    assert "Oslo" not in asked(host, "Hello.")


def id_of(host, text):
    return next(memory["id"] for memory in host.memories() if memory["text"] == text)
