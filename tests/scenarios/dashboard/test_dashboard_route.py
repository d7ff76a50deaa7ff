"""What is behind the dashboard's buttons, without a browser."""

import json
import shutil

import pytest

from tests.harness import PLUGIN, eventually
from tests.scenarios.guards.support import NO_MEMORIZING, PATIENT
from tests.scenarios.ops.support import doctors_verdict
from tests.services.rig import prefixed

FACT = "The staging database lives in Oslo."
QUESTION = "Where does the staging database live?"
KEY = "in-the-file-93c1d7"


def ask(host, action, **fields):
    return host.post("dashboard", {"action": action, **fields}).json()


def press(host, kind):
    """The first button of the open problem of this kind."""
    (problem,) = [found for found in ask(host, "overview")["problems"] if found["kind"] == kind]
    return host.post(problem["remedies"][0]["route"], problem["remedies"][0]["body"]).json()


def test_trying_again_asks_the_embedder_and_believes_only_its_answer(standin_host):
    host = standin_host.start(settings=PATIENT)
    host.seed(FACT)
    host.provider.fail("embedding", 401)
    host.chat().say(QUESTION)

    assert "still does not answer" in press(host, "memory_failing")["error"]
    assert ask(host, "repair", store="default")["ok"]
    assert ask(host, "overview")["verdict"] == "degraded"
    host.provider.heal()
    assert press(host, "memory_failing")["ok"]
    assert ask(host, "overview")["verdict"] == "healthy"


def unload(host):
    def drop():
        from usr.plugins.memory_hardening.helpers.host import entry

        stores = entry.plugin().stores
        for store in stores.stores.loaded():
            stores._handles.release(store)
            store.close()

    host.call(drop)


def test_trying_again_has_the_deadline_that_the_late_chat_has_now(standin_host):
    host = standin_host.start(settings=PATIENT, memory=NO_MEMORIZING)
    host.seed(FACT, project="shop")
    host.configure({"recall_deadline_sec": 0.2}, project="shop")
    host.provider.fail("embedding", "slow", seconds=0.4)
    host.chat("shop").say(QUESTION)

    assert "no answer within 0.2 s" in press(host, "memory_failing")["error"]
    host.configure(PATIENT, project="shop")
    assert press(host, "memory_failing")["ok"]
    assert ask(host, "overview")["verdict"] == "healthy"


@pytest.mark.parametrize(("status", "kind"), [(401, "memory_failing"), (400, "memory_refusing")])
def test_the_fault_of_a_store_that_is_unloaded_or_deleted_can_be_ended(standin_host, status, kind):
    host = standin_host.start(settings=PATIENT, memory=NO_MEMORIZING)
    host.seed(FACT, project="shop")

    def fail_and_unload():
        host.provider.fail("embedding", status)
        (chat := host.chat("shop")).say(f"{QUESTION} {len(host.provider.requests())}")
        chat.remove()
        unload(host)

    fail_and_unload()
    assert "still does not answer" in press(host, kind)["error"]
    unload(host)
    host.provider.heal()
    assert "answers again" in press(host, kind)["message"]
    assert ask(host, "overview")["verdict"] == "healthy"

    fail_and_unload()
    shutil.rmtree(host.usr / "projects/shop")
    ask(host, "retry", backend="memory", scope="projects/shop")
    assert ask(host, "overview")["verdict"] == "healthy"


def test_conversations_that_wait_for_a_deleted_project_are_named_and_can_be_dropped(standin_host):
    (host := standin_host).prepare(settings=PATIENT)
    for number, scope in enumerate(("projects/gone", "default")):
        job = {"scope": scope, "kind": "fragments", "chat": "c", "history": FACT}
        host.write(f"usr/memory_hardening/memorize_queue/{number}.json", json.dumps(job))
    host.boot()
    gone, kept = eventually(lambda: ask(host, "overview")["problems"])
    drop = gone["remedies"][-1]

    assert "store 'projects/gone'" in gone["message"] and drop["confirm"]
    assert host.post(drop["route"], drop["body"]).json()["message"] == "Conversations dropped: 1."
    assert ask(host, "overview")["problems"] == [kept]
    assert [path.name for path in (host.usr / "memory_hardening/memorize_queue").iterdir()] == ["1.json"]


def test_the_page_and_doctor_agree_on_a_mistyped_key_in_a_project_without_a_chat(standin_host):
    host = standin_host.start(settings=PATIENT)
    host.ensure_project("shop")
    host.write(path := host.config_path(PLUGIN, project="shop"), '{"ledger_enable": false}')
    assert doctors_verdict(host) == "attention"

    (problem,) = eventually(lambda: ask(host, "overview")["problems"])
    assert "'ledger_enable'" in problem["message"] and ask(host, "overview")["verdict"] == "attention"
    path.unlink()
    host.configure(PATIENT)
    eventually(lambda: ask(host, "overview")["verdict"] == doctors_verdict(host) == "healthy")


def test_a_slow_drill_misses_the_deadline_spares_the_store_and_ends_by_itself(standin_host):
    host = standin_host.start(settings={"recall_deadline_sec": 0.3})
    host.seed(FACT)
    ask(host, "drill", backend="memory", fault="slow", seconds=900, delay=900)

    assert host.chat().say(QUESTION).clean
    assert ask(host, "recalls")["recalls"][0]["outcome"] == "timeout"
    host.configure({"recall_deadline_sec": 30})
    ask(host, "drill", backend="memory", fault="failing", seconds=1)
    eventually(lambda: ask(host, "overview")["verdict"] == "healthy")
    host.chat().say(QUESTION)
    assert ask(host, "recalls")["recalls"][0]["outcome"] == "ok"
    assert host.texts() == [FACT]


def test_recalled_text_reaches_only_its_own_answer_and_not_after_a_purge_or_when_off(standin_host):
    private = {"api_key": KEY, "base_url": "corp.invalid:8888", "path_banks": {"/corp.invalid": "a"}}
    host = standin_host.start(
        settings=PATIENT | prefixed(**private, bank_overrides={"a": {"bank": "corp.invalid"}})
    )
    ids = host.seed(FACT)
    host.chat().say(QUESTION)

    (recall,) = ask(host, "recalls")["recalls"]
    assert (recall["backend"], recall["question"], recall["memories"][0]["text"]) == (
        "native",
        QUESTION,
        FACT,
    )
    diagnostics = json.dumps(ask(host, "diagnostics")["diagnostics"])
    assert "recall_succeeded" in diagnostics
    assert "corp.invalid" not in diagnostics
    for shown in (diagnostics, json.dumps([host.stats(), ask(host, "overview"), ask(host, "catalog")])):
        assert "staging" not in shown
        assert KEY not in shown

    host.post("stores", {"action": "purge", "ids": ids})
    assert ask(host, "recalls")["recalls"] == []
    host.configure({"dashboard_enabled": False})
    host.chat().say(QUESTION)
    assert ask(host, "recalls")["recalls"] == []
    host.toggle(False)
    eventually(lambda: ask(host, "overview")["verdict"] == "off")


def test_bad_requests_are_named_and_change_nothing(standin_host):
    host = standin_host.start(settings=PATIENT)
    host.seed(FACT)
    refused = {
        "action": {"action": "other"},
        "no memory store": {"action": "repair", "store": "../memory/default"},
        "No memory breaker": {"action": "hold", "backend": "memory", "scope": "other"},
        "seconds": {"action": "drill", "backend": "memory", "fault": "slow", "seconds": 901},
        "no project": {"action": "store_secret", "key": "hindsight_api_key", "value": KEY, "project": ".."},
        "store: Field required": {"action": "repair"},
        "self: Extra inputs": {"action": "end_drill", "self": 1},
        "ASCII": {"action": "store_secret", "key": "hindsight_api_key", "value": "a\nOTHER=b"},
        "named '../memory'": {"action": "held", "store": "../memory", "ids": ["a"]},
        "Send one of": {"action": "store_secret", "key": "file_log_dir", "value": KEY},
    }

    for complaint, request in refused.items():
        assert complaint in host.post("dashboard", request).json()["error"]
    assert "no memory store" in host.post("export_memories", {"store": "../memory"}).json()["error"]
    upload = {
        "files": {"file": b'{"id": "a", "text": "New."}'},
        "data": {"store": "default", "previw": "true"},
    }
    assert "Send a form" in host.post("import_memories", **upload).json()["error"]
    assert ask(host, "overview")["verdict"] == "healthy"
    assert host.texts() == [FACT]
    assert not list(host.usr.rglob("secrets.env"))
