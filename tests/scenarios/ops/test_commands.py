"""The commands as a user runs them from the installed plugin, with the host's Python."""

import json
import shutil

from tests.harness import eventually
from tests.harness.web import PLUGIN_ROUTES
from tests.scenarios.ops.support import execute, offline_pip, pack_library

FACT = "The staging database lives in Oslo."


def test_memories_imported_while_the_host_is_down_are_recalled_by_meaning(host, tmp_path):
    file = tmp_path / "memories.jsonl"
    file.write_text(json.dumps({"text": FACT}))
    host.start()
    host.seed("The user prefers green tea.")

    refused = execute(host, "import", file)
    assert (refused.returncode, "is in use by Agent Zero" in refused.stderr) == (1, True)
    host.kill()
    assert execute(host, "import", file).returncode == 0
    host.boot()

    assert host.texts() == [FACT, "The user prefers green tea."]
    eventually(lambda: host.stats()["stores"]["default"]["waiting_for_vectors"] == 0)
    assert any(FACT in request.texts for request in host.provider.requests("embedding"))
    assert FACT in host.chat().say("Where does the staging database live?").prompt


def test_stock_recalls_what_was_imported_into_a_store_of_its_own(real_host, tmp_path):
    file = tmp_path / "memories.jsonl"
    file.write_text(json.dumps({"text": FACT}))
    real_host.start("off")
    real_host.seed("The user prefers green tea.")
    real_host.kill()

    assert execute(real_host, "import", file).returncode == 0

    assert FACT in real_host.boot().chat().say("Where does the staging database live?").prompt
    assert len(real_host.texts()) == 2


def test_the_execute_button_runs_doctor_and_installs_the_library(real_host, tmp_path):
    real_host.start()
    real_host.seed(FACT)
    pack_library(tmp_path)

    pressed = execute(real_host, env=offline_pip(tmp_path))

    assert (pressed.returncode, "store default: 1 memory" in pressed.stdout) == (0, True)
    assert real_host.get("metrics").status_code == 200


def test_no_store_name_given_to_a_route_reaches_outside_its_folder(standin_host):
    host = standin_host.start()
    (key,) = host.seed(FACT)
    eventually(lambda: host.stats()["stores"]["default"]["last_checkpoint_at"])
    outside = host.usr / "outside"
    shutil.copytree(host.store_dir(), outside, ignore=shutil.ignore_patterns("scratch"))
    before = {path: path.stat().st_mtime_ns for path in outside.rglob("*")}
    routes = {file.stem for file in (host.plugin_dir / "api").glob("*.py")} - {"metrics", "install_metrics"}
    bodies = [{}, {"action": "history"}, {"action": "repair"}, {"action": "purge", "ids": [key]}]
    browser = host.client(csrf=True).http
    assert FACT in host.post("stores", {"action": "history", "store": "default"}).text

    for name in ("../outside", "default/../../outside", str(outside), "projects/../outside", "../made"):
        form = {"data": {"store": name}, "files": {"file": ("in.jsonl", b'{"text": "Planted."}')}}
        assert not browser.post(f"{PLUGIN_ROUTES}import_memories", **form).json()["ok"]
        for route in routes:
            for body in bodies:
                reply = host.post(route, {"store": name, **body})
                assert (reply.status_code < 500, "Oslo" in reply.text) == (True, False), (route, name)

    assert {path: path.stat().st_mtime_ns for path in outside.rglob("*")} == before
    assert (host.texts(), (host.usr / "made").exists()) == ([FACT], False)
