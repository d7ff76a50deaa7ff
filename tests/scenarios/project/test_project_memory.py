"""Project memory inside a host."""

import re
import subprocess
import sys
from pathlib import Path

from tests.harness import answer, eventually, tool
from tests.services.bank import unique
from tests.services.hindsight_server import ENVIRONMENT, KEY, free_port
from tests.services.local import SYSTEM_PYTHON, open_folder, processes_in, tiny_wheel
from tests.services.repository import Repo
from tests.services.rig import prefixed

CONCLUSION = "The importer now skips blank rows; the currency column is still to be done."
OFFICIAL_RETAIN = """
import sys
from hindsight_client import Hindsight
url, key, bank, fact = sys.argv[1:]
with Hindsight(base_url=url, api_key=key) as client:
    client.retain(bank_id=bank, content=fact, tags=["source:chat", "harness:codex"])
"""


def act(host, action, **fields):
    return host.post("project_memory", {"action": action, **fields}).json()


def key_of(project):
    from usr.plugins.memory_hardening.helpers.host import entry

    return entry.plugin().hindsight.backend.workspace_of(project, "agent0").server.key


def handoffs(server, bank):
    return [text for text in server.texts(bank) if text.startswith("Where a chat stopped")]


def test_a_first_chat_knows_the_commits_and_a_second_where_it_stopped(host, connect, server, bank):
    connect(host, handoff_enabled=True, survey_enabled=True).boot()
    host.provider.reply("other", "It is a shop for kilns.")
    first = host.chat("shop")
    Repo(host.usr / "projects/shop").commit("Round invoices half to even\n\nAuditors insist.", {"a.py": "a"})

    turn = first.say("How do we round invoices?", answer(CONCLUSION))

    assert "Auditors insist." in turn.prompts[0]
    eventually(lambda: "It is a shop for kilns." in str(server.texts(bank)))
    eventually(lambda: act(host, "status", project="shop")["ingestion"]["complete"])
    assert not handoffs(server, bank)

    host.restart()
    second = host.chat("shop")
    turn = second.say("continue", tool("hindsight_status"), tool("hindsight_ingest", path="a.py"))
    assert "Where it stopped last time" in turn.prompts[0]
    assert CONCLUSION in turn.prompts[0]
    assert "Hindsight 1.1.0 answers" in turn.prompt
    assert "Queued a.py" in turn.prompt
    assert ("### hindsight_pages" in turn.prompts[0]) is host.real
    assert "Hindsight handoff: found" in str(second.log())

    second.say("Now the currency column")
    second.reset()
    eventually(lambda: "Now the currency column" in str(handoffs(server, bank)))
    second.say("Write the release notes")
    second.remove()
    eventually(lambda: len(handoffs(server, bank)) == 2)
    assert "Where it stopped last time" not in str(server.texts(bank))


def test_the_official_clients_fact_is_recalled_from_a_linked_worktree(host, connect, server, proxy, tmp_path):
    repo, fact = Repo(tmp_path / unique("shop")), "The kiln runs at 1240 degrees."
    repo.commit("Start")
    shared = f"coding-agent::{repo.path.name}"
    server.configure(shared, retain_extraction_mode="chunks", enable_observations=False)
    subprocess.run(
        [ENVIRONMENT / "bin/python", "-c", OFFICIAL_RETAIN, proxy.url, KEY, shared, fact], check=True
    )
    connect(host, bank_scope="repo", bank_id="", handoff_enabled=True, max_block_chars=1000).boot()
    chat = host.chat("feature")
    repo.git("worktree", "add", "-q", tmp_path / "tree")
    (tmp_path / "tree/.git").rename(host.usr / "projects/feature/.git")

    assert fact in chat.say("How many degrees does the kiln run at?", answer("Hot. " * 200)).prompts[0]
    status = act(host, "status", project="feature")
    assert (status["bank"], status["rule"]) == (shared, "bank_template (coding-agent::{gitProject})")

    server.seed(shared, *(f"Kiln {n} runs at {n} degrees, " + "they say, " * 20 for n in range(8)))
    prompt = host.chat("feature").say("kiln degrees").prompts[0].replace("\\n", "\n")
    blocks = [found[0] for found in re.finditer(r"<(hindsight_\w+)>.*?</\1>", prompt, re.DOTALL)]
    assert len(blocks) == 2
    assert len("".join(blocks)) <= 1000

    host.configure(prefixed(bank_overrides={shared: {"disabled": True}}))
    turn = host.chat("feature").say("kiln degrees again", tool("hindsight_pages"))
    assert "is switched off" in turn.prompt
    assert "<hindsight_" not in turn.prompt
    assert not proxy.seen(b"degrees again")


def test_the_route_migrates_a_store(host, connect, server, bank):
    connect(host).boot()
    host.seed("The staging database lives in Oslo.", "Releases go out on Tuesdays.")

    def migrated(**fields):
        assert act(host, "migrate", store="default", **fields)["ok"]
        eventually(lambda: host.stats()["project_memory"]["migration"]["state"] != "running")
        return host.stats()["project_memory"]["migration"]

    assert (migrated(dry_run=True)["remaining"], server.texts(bank)) == (2, [])
    assert "no field 'dryrun'" in act(host, "migrate", dryrun=True)["error"]
    assert "no store" in act(host, "migrate", store="../x")["error"]
    assert {"state": "done", "copied": 2}.items() <= migrated().items()
    assert migrated()["copied"] == 0
    assert server.texts(bank) == host.texts()
    assert "no migration" in act(host, "migrate_cancel")["error"]
    if host.real:
        assert host.get("project_memory").status_code == 405


def test_the_local_server_is_installed_on_request_kept_running_and_stopped_with_the_plugin(standin_host):
    host, port = standin_host, free_port()

    def reaches(state):
        return eventually(
            lambda: host.stats()["project_memory"]["local_server"]["state"] == state, timeout=120
        )

    with open_folder() as folder:
        host.allow_port(port)
        host.allowed_programs |= {"python", "python3", Path(sys.executable).name}
        local = {"enabled": True, "port": port, "data_dir": str(folder / "data"), "python": SYSTEM_PYTHON}
        settings = {f"local_{key}": value for key, value in local.items()}
        settings = prefixed(enabled=True, local_packages=[tiny_wheel(folder)], **settings)
        host.start(settings=settings, env={"PIP_NO_INDEX": "1"})
        try:
            reaches("not_installed")
            assert host.chat().say("start it", tool("hindsight_status", action="start")).clean
            assert not (folder / "data").exists()

            assert act(host, "local_install")["state"] == "installing"
            reaches("running")
            host.configure(settings | prefixed(api_key="for-a-remote-server"), project="shop")
            assert host.call(key_of, "shop") == ""
            pid = act(host, "local_status")["pid"]
            host.restart()
            reaches("running")
            assert act(host, "local_status")["pid"] == pid
            assert act(host, "status")["server"] == f"http://127.0.0.1:{port}"
            assert "started with" in host.chat().say("logs", tool("hindsight_status", action="logs")).prompt
            assert act(host, "local_stop")["state"] == "stopped"
            assert act(host, "local_start")["state"] == "starting"
            reaches("running")
        finally:
            host.toggle(False)
        eventually(lambda: not processes_in(folder))
