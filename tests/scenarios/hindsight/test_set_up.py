"""What depends on how a host was started: a new instance, keys, a login, imported settings."""

import json

from tests.harness import answer, eventually
from tests.services.hindsight_server import KEY
from tests.services.rig import LONG_ANSWER, prefixed
from tests.services.watching import lines, wait_until_stored

FACT = "The kiln runs at 1240 degrees."
QUESTION = "How many degrees does the kiln run at?"
NOTED = answer(LONG_ANSWER)


def test_a_fact_reaches_a_new_chat_and_a_second_instance_once_that_is_switched_on(
    lend, connect, settings, proxy, bank
):
    with lend() as host:
        connect(host, options={"memory": {}}).boot().configure({"file_log_enabled": True})
        teller = host.chat()
        assert teller.say(FACT, NOTED).clean
        wait_until_stored(host)

        asker = host.chat()
        assert FACT in asker.say(QUESTION, NOTED).prompt

        assert lines(teller)[1].startswith(f"Hindsight retain: stored (bank {bank}, 1 item, ")
        assert lines(asker)[0].startswith(f"Hindsight recall: found (bank {bank}, 1 memory, ")
        path = host.usr / "logs" / "memory_hardening.jsonl"
        eventually(lambda: path.exists() and path.read_text().count('"stored"') == 2)
        records = [json.loads(line) for line in path.read_text().splitlines()]
        assert {"native", "hindsight"} == {record["backend"] for record in records if "backend" in record}
        stats = host.stats()
        assert stats["hindsight"]["counters"]["retain_stored"] == 2
        assert stats["telemetry"]["counters"]["internal_errors"] == 0
        for shown in (path.read_text(), json.dumps(stats)):
            assert KEY not in shown
            assert "1240 degrees" not in shown

    with lend() as second:
        chat = second.start(memory={"memory_memorize_enabled": False}).chat()
        by_default = chat.say(QUESTION)
        assert by_default.clean
        assert "hindsight" not in by_default.prompt.lower().replace(str(second.root).lower(), "")
        assert not list(second.usr.glob("memory_hardening/hindsight*"))
        assert second.stats()["hindsight"]["enabled"] is False

        second.allow_port(proxy.port)
        second.configure(settings())
        assert FACT in chat.say(QUESTION).prompt


def test_a_projects_own_settings_key_and_repositories_govern_its_first_message(host, connect, proxy, server):
    connect(host, bank_scope="project", api_key="")
    shared = json.loads(host.config_path().read_text())
    host.configure(shared | prefixed(enabled=False), project="private")
    host.configure(
        shared | prefixed(bank_id_prefix=f"{shared['hindsight_bank_id_prefix']}own"), project="studio"
    )
    host.write("usr/secrets.env", "HINDSIGHT_API_KEY=the-global-key\n")
    host.write("usr/projects/studio/.a0proj/secrets.env", f"HINDSIGHT_API_KEY={KEY}\n")
    host.write("usr/projects/studio/glazes/.git/HEAD", "")
    host.boot().chat("private").say("A private matter.", NOTED)
    host.chat("studio").say("Look at glazes/mix.py.", NOTED)
    wait_until_stored(host)

    assert not proxy.seen(b"private matter")
    bank = host.post("hindsight", {"action": "test", "project": "studio"}).json()["bank"]
    assert "own:project:studio-" in bank
    assert server.banks(shared["hindsight_bank_id_prefix"]) == [bank]
    [document] = server.documents(bank)
    assert document["original_text"] == f"User: Look at glazes/mix.py.\n\nAssistant: {LONG_ANSWER}"
    assert {"project:studio", "repo:glazes"} <= set(document["tags"])
    assert "401" in host.post("hindsight", {"action": "test"}).json()["error"]
    assert proxy.requests[-1].headers["authorization"] == "Bearer the-global-key"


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
    assert of_project["hindsight_bank_scope"] == "agent"
    assert of_project["hindsight_max_memories"] == 8, "their project's file stood alone"
    assert "recall_deadline_sec" not in of_project
