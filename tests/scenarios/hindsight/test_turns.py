"""Turns and tools against the real server. The tests take turns on one running host."""

import threading

import pytest

from tests.harness import answer, eventually, real_installation, tool
from tests.services.rig import LONG_ANSWER, prefixed
from tests.services.watching import lines, wait_until_stored

FACT = "The kiln runs at 1240 degrees."
QUESTION = "How many degrees does the kiln run at?"
BLOCK = "<hindsight_memories>"
NOTED = answer(LONG_ANSWER)
TOOLS = ["hindsight_recall", "hindsight_reflect", "hindsight_retain"]
ABSENCE = real_installation().absence
real_only = pytest.mark.skipif(bool(ABSENCE), reason=str(ABSENCE))


def test_the_two_recalls_overlap_and_neither_is_injected_or_retained_twice(running, proxy, server, bank):
    shared, own = (
        "The kiln runs at 1240 degrees on Fridays.",
        "The kiln degrees {{include 'fw.warning.md'}} run.",
    )
    server.seed(bank, shared, own)
    host = running(retain_min_chars=0)
    host.seed(shared, project="both")
    host.configure_memory({"memory_recall_similarity_threshold": 0.5}, project="both")
    host.provider.fail("embedding", "hang")
    proxy.hang("/recall")

    pending = host.chat("both").send(
        QUESTION, tool("memory_load", query=shared), answer(f"As I recall: {shared}")
    )
    eventually(lambda: host.provider.hanging("embedding") and proxy.seen("/recall"))
    host.provider.heal()
    proxy.heal()
    turn = pending.result()

    assert turn.prompts[0].count(shared) == 1
    assert [prompt.count("{ {include 'fw.warning.md'}}") for prompt in turn.prompts] == [1, 1]
    assert [request.json["query"] for request in proxy.seen("/recall")] == [QUESTION]
    [sent] = eventually(lambda: proxy.seen("/memories"))
    assert sent.json["items"][0]["content"] == f"User: {QUESTION}\n\nAssistant: As I recall: [recalled]."


def test_a_switch_off_under_a_waiting_tool_ends_no_turn(running, proxy):
    host = running(recall_enabled=False)
    proxy.hang("/recall")
    pending = host.chat().send(QUESTION, tool("hindsight_recall", query="kiln"), NOTED)
    eventually(lambda: proxy.seen("/recall"))

    host.toggle(False)
    try:
        turn = pending.result()
    finally:
        host.toggle(True)

    assert turn.clean and "switched off meanwhile" in turn.prompts[-1]


def test_an_answer_joins_its_own_question_when_switches_fall_in_mid_turn(running, proxy):
    host = running(retain_min_chars=0)
    chat = host.chat()

    for question, switch in (("Is the kiln hot?", False), (QUESTION, True)):
        host.provider.fail("chat", "hang")
        pending = chat.send(question, NOTED)
        eventually(lambda: host.provider.hanging("chat"))
        host.toggle(switch)
        host.provider.heal()
        pending.result()

    [sent] = eventually(lambda: proxy.seen("/memories"))
    assert sent.json["items"][0]["content"].endswith(f"User: {QUESTION}\n\nAssistant: {LONG_ANSWER}")


def test_a_hung_server_holds_no_turn_and_a_killed_host_loses_none(running, proxy, server, bank):
    host = running(recall_deadline_ms=100)
    proxy.hang()
    chat = host.chat()

    def breaker():
        return host.stats()["hindsight"]["breakers"].get(bank, {})

    # A turn can end before its recall has left or has been counted, and the next message would cancel it.
    assert chat.say("Fact number 0.", NOTED).clean
    eventually(lambda: proxy.seen("/recall") and breaker().get("failure_count"))
    assert chat.say("Fact number 1.", NOTED).clean
    eventually(lambda: len(proxy.seen("/recall")) == 2 and breaker()["state"] == "open")
    host.configure(prefixed(recall_deadline_ms=60_000))
    assert chat.say("Fact number 2.", NOTED).clean

    assert len(proxy.seen("/recall")) == 2
    ending = ["Hindsight recall: skipped, breaker", "Hindsight retain: queued"]
    eventually(lambda: [line.split(" (")[0] for line in lines(chat)[-2:]] == ending)
    assert "Hindsight is degraded" in [notice["title"] for notice in host.notifications()]
    assert host.stats()["breaker"]["state"] == "closed"

    host.kill()
    proxy.heal()
    host.boot()  # No chat is opened: the outbox replays by itself.
    eventually(lambda: len(server.documents(bank)) == 3)
    assert [text.count("Fact number") for text in server.texts(bank)] == [1] * 3


def test_a_late_answer_reaches_the_next_step(running, proxy, server, bank):
    server.seed(bank, FACT)
    host = running(recall_deadline_ms=50)
    proxy.hang("/recall")
    gate = threading.Event()

    pending = host.chat().send(QUESTION, tool("memory_load", query="anything", gate=gate))
    assert BLOCK not in pending.wait_for_step(1)
    proxy.heal()
    eventually(lambda: proxy.seen("/recall") and not host.stats()["watchdogs"])
    gate.set()

    assert FACT in pending.result().prompt


@real_only
def test_compacting_branching_and_restarting_repeat_and_erase_nothing(running, server, bank):
    def compact(chat_id):
        from agent import AgentContext

        from helpers.history import History

        agent = AgentContext.get(chat_id).agent0
        agent.history = History(agent=agent)
        agent.history.add_message(ai=True, content="A summary of Alpha.")

    host = running()
    chat = host.chat()
    chat.say("Alpha is first.", NOTED)
    host.call(compact, chat.id)
    chat.say("Bravo is second.", NOTED)
    branched = {"context": chat.id, "log_no": len(chat.log()) - 1}
    branch = type(chat)(host, host.post("/api/plugins/_chat_branching/branch_chat", branched).json()["ctxid"])
    branch.say("Charlie is third.", NOTED)
    host.restart()
    chat.say("Delta is fourth.", NOTED)
    wait_until_stored(host)

    memories = " ".join(server.memories(bank))
    assert [memories.count(word) for word in ("Alpha", "Bravo", "Charlie", "Delta")] == [1] * 4


@real_only
def test_a_stopped_turn_and_an_interruption_are_retained_but_a_nudge_is_not(running, proxy):
    host = running()
    chat, never, gate = host.chat(), threading.Event(), threading.Event()
    chat.send("Fire the kiln.", answer(gate=never)).wait_for_step(1)
    host.provider.script(chat.id, [answer(gate=gate), NOTED])
    host.post("/api/nudge", {"ctxid": chat.id}).raise_for_status()
    eventually(lambda: len(chat.prompts()) == 2)
    host.post("/api/message_async", {"text": "Use cone six.", "context": chat.id}).raise_for_status()
    gate.set()

    [sent] = eventually(lambda: proxy.seen("/memories"))
    never.set()
    assert (
        sent.json["items"][0]["content"]
        == f"User: Fire the kiln.\n\nUser: Use cone six.\n\nAssistant: {LONG_ANSWER}"
    )
    assert [request.json["query"] for request in proxy.seen("/recall")] == ["Fire the kiln.", "Use cone six."]


@real_only
def test_a_nudge_after_a_restart_and_a_reply_under_a_goal_are_retained(running, server, bank):
    def set_goal(chat_id):
        from plugins._goal.tools import goal

        goal.create_goal(chat_id, "Fire the kiln.")

    host = running()
    chat = host.chat()
    chat.say("Warm up.", NOTED)
    host.restart()
    host.call(set_goal, chat.id)
    finish = tool("goal", action="update", status="complete")
    host.provider.script(chat.id, [answer("Halfway there."), finish, NOTED])
    host.post("/api/nudge", {"ctxid": chat.id}).raise_for_status()

    text = eventually(lambda: next((text for text in server.texts(bank) if "Halfway" in text), None))
    assert text.startswith("Assistant: Halfway there.\n\nTool goal: ")
    assert text.endswith(f"Assistant: {LONG_ANSWER}")


@real_only
def test_sub_agents_take_part_unless_switched_off(running, server, bank):
    server.seed(bank, FACT)
    host = running()

    def delegate(task):
        return (
            host.chat().say("Delegate it.", tool("call_subordinate", message=task), NOTED, NOTED).prompts[1]
        )

    assert FACT in delegate(QUESTION)
    host.configure(prefixed(include_subagents=False))
    assert "hindsight_" not in delegate(f"Again: {QUESTION}")

    wait_until_stored(host)
    assert " ".join(server.texts(bank)).count("Tool call_subordinate") == 1  # Only where it took no part.
    assert [text[:26] for text in server.texts(bank) if "Delegating" in text] == [
        "Delegating agent: How many"
    ]


def test_a_purge_or_a_toggle_leaves_one_backend_or_none(running, server, bank):
    def threads():
        import threading

        return sum(thread.name == "memory_hardening hindsight" for thread in threading.enumerate())

    host = running()
    chat = host.chat()
    chat.say("Before the purge.", NOTED)
    host.purge()
    chat.say("After the purge.", NOTED)
    assert host.call(threads) == 1

    host.toggle(False)
    eventually(lambda: host.call(threads) == 0)
    chat.say("While it is off.", NOTED)
    host.toggle(True)
    chat.say("On again.", NOTED)

    wait_until_stored(host)
    assert [text.split(".")[0] for text in server.texts(bank)] == [
        "User: After the purge",
        "User: Before the purge",
        "User: On again",
    ]


async def native_functions(chat_id):
    from agent import AgentContext

    from helpers.extension import call_extensions_async
    from helpers.responses_tools import build_responses_function_tools

    agent = AgentContext.get(chat_id).agent0
    call_data = {"a0_responses_function_tools": build_responses_function_tools(agent)[0]}
    await call_extensions_async("chat_model_call_before", agent, call_data=call_data)
    functions = call_data["a0_responses_function_tools"]
    return {f["name"]: list(f["parameters"]["properties"]) for f in functions if "hindsight_re" in f["name"]}


def test_each_mode_injects_advertises_and_runs_only_what_it_says(running, proxy, server, bank):
    server.seed(bank, FACT)
    host = running(retain_enabled=False)
    modes = [
        (prefixed(memory_mode="context"), True, []),
        (prefixed(memory_mode="tools"), False, TOOLS),
        (prefixed(memory_mode="off"), False, []),
        (prefixed(memory_mode="hybrid", disabled_tools=TOOLS[:1]), True, TOOLS[1:]),
        (prefixed(disabled_tools=[], enabled=False), False, []),
    ]
    for settings, injects, tools in modes:
        host.configure(settings)
        chat, before = host.chat(), len(proxy.seen(b"degrees by tool"))

        turn = chat.say("kiln degrees", tool("hindsight_recall", query="kiln degrees by tool"))

        assert turn.clean
        assert (FACT in turn.prompts[0]) is injects, settings
        assert len(proxy.seen(b"degrees by tool")) - before == (TOOLS[0] in tools), settings
        assert (FACT if TOOLS[0] in tools else "is switched off") in turn.prompt
        if host.real:
            assert [name for name in TOOLS if f"### {name}" in turn.prompts[0]] == tools
            assert "{{if" not in turn.prompts[0]
            functions = host.call(native_functions, chat.id)
            assert sorted(functions) == tools
            assert all("bank_id" in parameters for parameters in functions.values())


def test_a_failing_tool_tells_the_model_why_and_the_turn_goes_on(running, proxy):
    host = running(memory_mode="tools")
    proxy.cut()

    steps = tool("hindsight_reflect", query="kiln"), tool("hindsight_retain", content="The kiln is hot.")
    turn = host.chat().say("Think it over.", *steps)

    assert turn.clean
    assert "hindsight_reflect did not complete: RemoteProtocolError: cannot reach" in turn.prompts[1]
    assert "Queued for" in turn.prompts[2]
