"""Hybrid recall in a host. tests/unit/recall/test_hybrid.py has the rules one by one."""

from tests.harness import answer
from tests.scenarios.patches.support import search, start, switch_on, use

PATIENT = {"recall_deadline_sec": 200, "watchdog_hard_cap_sec": 200}  # The first call imports torch.
TICKETS = [f"Ticket OPS-{number}: the billing service times out." for number in range(4400, 4440)]
HANDBOOK = "".join(
    f"Visitors to floor {number} sign in at the desk and wear a badge. " for number in range(40)
)


def recalled(host, text, chat=None):
    return (chat or host.chat()).say(text).prompt.rpartition("[EXTRAS]")[2]


def test_the_default_model_answers_everyday_questions_and_leaves_small_talk_alone(real_host, local_model):
    host = start(real_host, "hybrid_recall", embedder="local", settings=PATIENT)
    host.seed(
        "User's name is Al.", "The user has a beagle named Pixel.", "The user lives in Rotterdam.", *TICKETS
    )
    host.seed(f"{HANDBOOK}The boiler is serviced by Kowalski every November.")
    asked = {"What is my dog called?": "Pixel", "Who looks after the heating?": "Kowalski"}
    assert "Kowalski" not in recalled(host, "Who looks after the heating?")

    switch_on(host, "hybrid_recall")

    for question, fact in (
        asked | {"What's my name?": "name is Al", "What is OPS-4417 about?": "4417:"}
    ).items():
        found = recalled(host, question)
        assert fact in found and "floor 3 " not in found and found.count("Ticket") <= 3
    for message in ("Good evening!", "What is 17 times 23?"):
        assert '"memories"' not in recalled(host, message)


def test_a_long_chat_does_not_drown_the_question_and_a_restart_calibrates_nothing_again(host):
    start(host, settings=PATIENT).seed("The staging database lives in Oslo.", *TICKETS)
    assert "Oslo" in recalled(host, "Where is the staging database?")
    chat = host.restart().chat()
    host.provider.forget_requests()

    chat.say("Begin.", answer(HANDBOOK))

    assert "Oslo" in recalled(host, "Where is the staging database?", chat)
    assert max(len(request.texts) for request in host.provider.requests("embedding")) == 1


def test_the_agents_and_the_hosts_search_use_words_and_other_plugins_do_not(real_host):
    host = start(real_host, settings=PATIENT)
    host.seed(
        noted := "Parcel delivery for the warehouse renovation arrives under tracking ZX99417 soon.", *TICKETS
    )
    request = {"action": "search", "memory_subdir": "default", "search": "zx99417", "threshold": 0.7}

    assert noted in use(host, "memory_load", query="zx99417")
    found = host.post("/api/plugins/_memory/memory_dashboard", request).json()["memories"]
    assert found[0]["content_full"] == noted
    assert host.call(search, "zx99417", threshold=0.7) == []


def test_the_users_own_count_wins(host):
    start(host, settings=PATIENT, memory={"memory_recall_memories_max_result": 2}).seed(*TICKETS)
    assert recalled(host, "Which ticket says that the billing service times out?").count("OPS-") == 2
