"""The four modes, the tools and the user's route."""

import json

from tests.harness import tool
from tests.services.hindsight_server import KEY
from tests.services.rig import prefixed

FACT = "The kiln runs at 1240 degrees."
TOOLS = ["hindsight_recall", "hindsight_reflect", "hindsight_retain"]


async def native_functions(chat_id):
    from agent import AgentContext

    from helpers.extension import call_extensions_async
    from helpers.responses_tools import build_responses_function_tools

    agent = AgentContext.get(chat_id).agent0
    call_data = {"a0_responses_function_tools": build_responses_function_tools(agent)[0]}
    await call_extensions_async("chat_model_call_before", agent, call_data=call_data)
    functions = call_data["a0_responses_function_tools"]
    return {f["name"]: list(f["parameters"]["properties"]) for f in functions if "hindsight_re" in f["name"]}


def test_each_mode_injects_advertises_and_runs_only_what_it_says(host, connect, proxy, server, bank):
    server.seed(bank, FACT)
    connect(host, retain_enabled=False).boot()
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


def test_by_default_nothing_is_offered_started_or_written(host):
    turn = host.start().chat().say("Remember that the kiln runs at 1240 degrees.")

    assert turn.clean
    assert "hindsight" not in turn.prompt.lower().replace(str(host.root).lower(), "")
    assert not list(host.usr.glob("memory_hardening/hindsight*"))
    assert host.stats()["hindsight"]["enabled"] is False


def test_a_failing_tool_tells_the_model_why_and_the_turn_goes_on(host, connect, proxy):
    connect(host, memory_mode="tools").boot()
    proxy.cut()

    steps = tool("hindsight_reflect", query="kiln"), tool("hindsight_retain", content="The kiln is hot.")
    turn = host.chat().say("Think it over.", *steps)

    assert turn.clean
    assert "hindsight_reflect did not complete: RemoteProtocolError: cannot reach" in turn.prompts[1]
    assert "Queued for" in turn.prompts[2]


def test_the_route_needs_login_and_csrf_and_explains_bad_requests(host, connect, proxy):
    connect(host, api_key="", options={"login": ("ada", "kiln"), "env": {"HINDSIGHT_API_KEY": KEY}}).boot()

    for client in (host.client(), host.client(login=True)):
        assert client.post("hindsight", {"action": "test"}).status_code in (302, 403)
    if host.real:
        assert host.get("hindsight").status_code == 405
    assert not proxy.requests

    assert host.post("hindsight", {"action": "test"}).json()["ok"] is True
    for body, complaint in [
        ({}, "`action` is required"),
        ([1], "JSON object"),
        ({"action": "_chosen"}, "one of test, list"),
        ({"action": "test", "project": "../plugins"}, "not paths"),
        ({"action": "test", "project": "absent"}, "no project"),
        ({"action": "drop"}, "name the items"),
    ]:
        reply = host.post("hindsight", body).json()
        assert reply["ok"] is False
        assert complaint in reply["error"]


def test_settings_are_imported_for_each_scope_and_the_key_is_not_shown(real_host, proxy):
    host = real_host
    host.allow_port(proxy.port)
    host.prepare(settings={"recall_deadline_sec": 3})
    theirs = {"base_url": proxy.url, "api_key": KEY, "max_memories": "5", "recall_budget": "vast"}
    host.write("usr/plugins/a0hindsight/config.json", json.dumps(theirs))
    host.write("usr/projects/studio/.a0proj/plugins/a0hindsight/config.json", '{"bank_scope": "agent"')
    host.write("usr/projects/private/.a0proj/plugins/a0hindsight/.toggle-0", "")
    host.boot()
    before = host.config_path().read_text()

    assert "studio" in host.post("hindsight", {"action": "import_settings"}).json()["error"]
    host.write("usr/projects/studio/.a0proj/plugins/a0hindsight/config.json", '{"bank_scope": "agent"}')
    assert host.post("hindsight", {"action": "import_settings", "dry_run": True}).json()["ok"]
    assert host.config_path().read_text() == before

    reply = host.post("hindsight", {"action": "import_settings"})

    assert KEY not in reply.text
    assert reply.json()["scopes"][-1]["skipped"] == {"recall_budget": "must be one of low, mid, high"}
    enabled = {scope["project"]: scope["enabled"] for scope in reply.json()["scopes"]}
    assert enabled == {"": True, "studio": True, "private": False}
    private = host.usr / "projects/private/.a0proj/plugins/memory_hardening/config.json"
    assert json.loads(private.read_text())["hindsight_enabled"] is False
    config = host.stats()["config"]
    assert (config["hindsight_enabled"], config["hindsight_max_memories"]) == (True, 5)
    assert host.post("hindsight", {"action": "test"}).json()["ok"]
    of_project = json.loads(
        (host.usr / "projects/studio/.a0proj/plugins/memory_hardening/config.json").read_text()
    )
    assert (of_project["hindsight_bank_scope"], of_project["recall_deadline_sec"]) == ("agent", 3)
