from pathlib import Path

import pytest

from tests.harness import eventually
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.ops.support import (
    TOKEN_SET,
    give_library,
    offline_pip,
    pack_library,
    python_of,
    scrape,
)
from tests.services.fault_proxy import FaultProxy

FACT = "The staging database lives in Oslo."


def test_metrics_follow_what_memory_did_and_hold_no_text_or_chat_id(host):
    host.prepare(env=TOKEN_SET, settings=PATIENT | {"per_subdir_breaker_threshold": 1})
    give_library(host)
    host.boot()
    host.seed(FACT)
    chat = host.chat()
    chat.say("Where does the staging database live?")
    host.wait_for_memorize()
    host.provider.fail("embedding", 401)
    chat.say("And where does the staging cache live?")
    host.seed("Saved while the embedder is down.")

    found = scrape(host)

    assert found["writes_total", "native", "stored"] == 1
    assert found["writes_total", "native", "stored_without_vector"] == 1
    assert found["write_duration_seconds_count", "native"] == 2
    assert found["recalls_total", "native", "ok"] == found["recalls_total", "native", "failed"] == 1
    assert found["recall_duration_seconds_count", "native"] == 2
    assert found["breakers", "native", "store", "open"] == found["breaker_trips_total", "native"] == 1
    assert found["store_memories", "default"] == 2
    assert eventually(lambda: scrape(host).get(("process_threads",))) > 1
    assert not [key for key in found if chat.id in str(key) or "Oslo" in str(key)]

    host.toggle(False)
    assert scrape(host)["running",] == 0
    host.toggle(True)
    host.configure({"metrics_enabled": False})
    assert (host.get("metrics").status_code, "metrics_enabled" in host.get("metrics").text) == (503, True)


def test_stats_and_metrics_answer_while_the_embedder_and_hindsight_hang(host):
    with FaultProxy() as hindsight:
        hindsight.hang()
        host.allow_port(hindsight.port)
        settings = {"hindsight_enabled": True, "hindsight_base_url": hindsight.url}
        settings |= {"recall_deadline_sec": 0.2, "hindsight_recall_deadline_ms": 200}
        host.prepare(env=TOKEN_SET, settings=settings)
        give_library(host)
        host.boot()
        host.seed(FACT)
        host.provider.fail("embedding", "hang")
        host.chat().say("Where does the staging database live? " * 3)
        eventually(lambda: hindsight.requests and host.provider.hanging("embedding"))

        assert eventually(lambda: scrape(host)["outbox_items", "queued"]) == 1
        found = scrape(host)
        assert found["outbox_oldest_age_seconds",] > 0
        assert found["writes_total", "hindsight", "queued"] == 1
        assert found["recalls_total", "native", "timeout"] == 1
        assert found["recalls_total", "hindsight", "timeout"] == 1
        assert host.stats()["stores"]["default"]["memories"] == 1
        assert host.provider.hanging("embedding")


def run_install_hook():
    from helpers import plugins

    plugins.call_plugin_hook("memory_hardening", "install")


def test_the_hook_survives_a_failure_and_the_button_installs_the_library_for_good(real_host, tmp_path):
    """The stand-in runs in the tests' environment, which has the library."""
    host = real_host
    host.allowed_programs.add(Path(python_of(host)).name)
    refusal = host.start(env=offline_pip(tmp_path)).client().get("metrics")
    if refusal.status_code == 200:
        pytest.skip("this Agent Zero has prometheus-client of its own")
    assert (refusal.status_code, "usr/memory_hardening/" in refusal.text) == (503, True)
    assert host.stats()["metrics"]["library"] is None

    host.call(run_install_hook)
    assert any("could not be installed" in note["message"] for note in host.notifications())
    assert "could not be installed" in host.post("install_metrics").json()["error"]
    host.write("usr/memory_hardening/packages/prometheus-client/prometheus_client/__init__.py", "(")
    assert host.get("metrics").status_code == 503

    pack_library(tmp_path)
    assert host.post("install_metrics").json()["ok"]

    assert "memory_hardening_running 1.0" in host.client().get("metrics").text
    host.allowed_programs.clear()
    assert host.restart().client().get("metrics").status_code == 200
