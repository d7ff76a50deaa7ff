"""The recall deadline and wait guard."""

import threading

from helpers.store.calibration import PROBES
from tests.harness import carry_on, eventually, tool

from .support import (
    FACT,
    IMPATIENT,
    NO_BREAKERS,
    NO_LEDGER,
    QUESTION,
    ask,
    hang,
    has_traceback,
    heal,
    live_recalls,
    notices,
    recalls,
    search_line,
    start,
)

# The fault, and what the user should read about it: the provider's reason, and what to check.
EMBEDDER_FAULTS = {
    401: ("Incorrect API key", "API key of"),
    422: ("encoding_format", "encoding_format=float"),
    429: ("Rate limit", "quota"),
    500: ("server had an error", "logs"),
    "refuse": ("Connection error", "base URL"),
}


def test_a_healthy_recall_reaches_the_prompt_and_nothing_is_reported(host):
    start(host)
    host.seed("Restart the staging database with systemctl.", area="solutions")

    turn = ask(host)
    unrelated = host.chat().say("How tall is Everest?")

    assert turn.clean
    assert FACT in turn.prompt
    assert "systemctl" in turn.prompt
    assert search_line(turn.log) == "1 memories and 1 relevant solutions found"
    assert FACT not in unrelated.prompt
    assert search_line(unrelated.log) == "No memories or solutions found"
    assert notices(host) == []


def test_a_hung_embedder_holds_no_turn_and_is_reported_once(host):
    provider = start(host, NO_BREAKERS | NO_LEDGER)
    hang(host)
    chat = host.chat()

    for _ in range(3):
        turn = chat.say(QUESTION)
        assert turn.clean
        assert FACT not in turn.prompt
        assert "timed out" in search_line(turn.log)

    assert eventually(lambda: len(provider.hanging("embedding")) == 3)
    assert "Error" not in chat.history()
    [notice] = notices(host)
    assert "embedding model" in notice

    heal(host)
    assert recalls(host)
    assert recalls(host)
    assert host.console().count("Recovered") == 1


def test_no_embedder_error_ends_a_turn_and_each_is_explained(host):
    provider = start(host, NO_BREAKERS)

    for how, (reason, advice) in EMBEDDER_FAULTS.items():
        provider.fail("embedding", how)
        turn = ask(host)
        assert turn.clean, how
        assert not has_traceback(turn.log), how
        assert reason in str(turn.log), how
        [problem] = host.stats()["status"]["problems"]
        assert advice in problem["message"], how
        provider.heal()

    [notice] = notices(host)
    assert all(words in notice for words in EMBEDDER_FAULTS[401])
    assert host.stats()["telemetry"]["counters"]["recall_failed"] == len(EMBEDDER_FAULTS)


def test_a_late_result_is_used_on_the_next_step_and_the_notice_names_the_setting(host):
    start(host, NO_LEDGER)
    hang(host)
    chat, gate = host.chat(), threading.Event()

    pending = chat.send(QUESTION, carry_on(gate=gate))
    assert FACT not in pending.wait_for_step(1)
    heal(host)
    gate.set()

    turn = pending.result()
    assert FACT in turn.prompts[1]
    assert "late" in search_line(turn.log)
    assert any("Raise recall_deadline_sec" in notice for notice in notices(host))


def enter_project(chat_id, name):
    from helpers import projects

    projects.activate_project(chat_id, name)


def test_a_late_result_never_reaches_another_message_or_scope(host):
    provider = start(host, NO_BREAKERS | NO_LEDGER, {"memory_recall_history_len": 1})
    host.seed("Roses want sun.", project="garden")

    hang(host, when=lambda request: "staging" in request.text)
    chat, gate = host.chat(), threading.Event()
    assert chat.say(QUESTION).clean
    eventually(provider.hanging)
    pending = chat.send("How tall is Everest?", carry_on(gate=gate))
    pending.wait_for_step(1)
    heal(host)
    gate.set()
    assert FACT not in pending.result().prompts[1]

    hang(host)
    chat, gate = host.chat(), threading.Event()
    pending = chat.send(QUESTION, carry_on(gate=gate))
    pending.wait_for_step(1)
    host.call(enter_project, chat.id, "garden")
    heal(host)
    gate.set()
    assert FACT not in pending.result().prompts[1]


def test_memories_leave_the_prompt_when_the_chat_changes_project(host):
    gate = threading.Event()
    start(host)
    host.seed("Roses want sun.", project="garden")
    chat = host.chat()
    pending = chat.send(QUESTION, carry_on(gate=gate))
    assert FACT in pending.wait_for_step(1)

    host.call(enter_project, chat.id, "garden")
    gate.set()

    assert FACT not in pending.result().prompts[1]


def test_stop_cancels_a_turn_that_waits_and_is_no_failure(host):
    provider = start(host, {"per_subdir_breaker_threshold": 1})
    provider.fail("embedding", "hang")
    chat = host.chat()
    pending = chat.send(QUESTION)
    eventually(provider.hanging)

    chat.stop()

    turn = pending.result()
    assert (turn.reply, turn.prompts) == (None, [])
    eventually(lambda: "cancelled" in search_line(chat.log()))
    eventually(lambda: not live_recalls(host))
    provider.heal()
    assert FACT in chat.say(QUESTION).prompt
    assert notices(host) == []


def test_required_recall_stops_the_turn_with_a_plain_message(host):
    provider = start(host, {"recall_required": True} | NO_LEDGER)
    assert recalls(host)
    assert host.chat().say("How tall is Everest?").clean, "finding nothing is not a failure"

    def stops(cause):
        turn = ask(host)
        [error] = [line["content"] for line in turn.log if line["type"] == "error"]
        assert (turn.reply, turn.prompts) == (None, [])
        assert "recall_required" in error
        assert cause in error
        assert not has_traceback(turn.log)

    provider.fail("embedding", 500)
    stops("server had an error")
    hang(host)
    stops("no answer within")
    # The breaker's clock starts when the search does, which is a moment after the turn's.
    eventually(lambda: host.stats()["per_subdir_breaker"]["default"]["state"] == "open")
    stops("breaker is open")


def test_a_recall_that_failed_before_the_wait_is_noticed(host):
    provider = start(host, NO_LEDGER, extension="_70_outlast_recall.py")
    provider.fail("embedding", 500)

    turn = ask(host)
    assert turn.clean
    assert "failed" in search_line(turn.log)

    host.configure({"recall_required": True})
    assert ask(host).prompts == []


def test_the_longer_cap_replaces_the_deadline_when_recall_uses_the_utility_model(host):
    provider = start(host, IMPATIENT, {"memory_recall_query_prep": True})
    provider.reply("query", "staging database")
    provider.fail("utility", "slow", kind="query", seconds=1)
    assert recalls(host)

    host.configure({"watchdog_await_cap_sec": 0.5})
    provider.fail("utility", "hang", kind="query")
    turn = ask(host)
    assert turn.clean
    assert not has_traceback(turn.log)
    assert search_line(turn.log) != "Searching memories..."


def test_delayed_recall_still_does_not_wait_on_its_first_step(host):
    provider = start(host, memory={"memory_recall_delayed": True})
    provider.fail("embedding", "hang")
    gate = threading.Event()

    pending = host.chat().send(QUESTION, carry_on(gate=gate))
    assert "delayed" in pending.wait_for_step(1)
    provider.heal()
    gate.set()

    assert FACT in pending.result().prompts[1]


def test_memory_tools_neither_hold_nor_end_a_turn(host):
    provider = start(host, NO_BREAKERS | NO_LEDGER, {"memory_recall_enabled": False})
    hang(host)

    turn = host.chat().say(
        "Look it up.", tool("memory_load", query="staging"), tool("memory_save", text="A note.")
    )

    assert turn.clean
    assert eventually(provider.hanging)
    assert turn.prompt.count("did not complete") == 2
    assert "Traceback" not in turn.prompt
    assert host.stats()["telemetry"]["counters"]["recall_skipped_disabled"] == 1


def test_with_the_wait_guard_off_the_turn_waits_past_the_deadline(host):
    provider = start(host, {"recall_wait_guard_enabled": False} | IMPATIENT)
    provider.fail("embedding", "slow", seconds=1, times=1)

    assert recalls(host)


def test_a_query_too_long_for_the_embedder_is_shrunk_and_keeps_the_question(host):
    provider = start(host, {"per_subdir_breaker_threshold": 1})
    provider.fail("embedding", "window", tokens=200)
    provider.forget_requests()

    turn = host.chat().say(f"{QUESTION} {'again ' * 3000}")

    assert turn.clean
    assert FACT in turn.prompt
    queries = [request for request in provider.requests("embedding") if request.texts[0] not in PROBES]
    accepted = [request for request in queries if request.status == 200]
    refused = [request.text for request in queries if request.status == 400]
    assert accepted
    assert all(QUESTION in request.text for request in accepted)
    assert len(refused) == len(set(refused))


def test_a_rejected_input_is_explained_never_resent_and_opens_no_breaker(host):
    provider = start(host, {"per_subdir_breaker_threshold": 1})
    provider.fail("embedding", 400, when=lambda request: "Everest" in request.text)

    for _ in range(3):
        turn = host.chat().say("How tall is Everest?")
        assert turn.clean
        assert "not valid for this model" in str(turn.log)

    refused = [request.text for request in provider.requests("embedding") if request.status == 400]
    assert len(refused) == len(set(refused)) > 0
    assert recalls(host)
