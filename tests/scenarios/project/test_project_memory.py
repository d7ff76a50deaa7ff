"""Project memory inside a host."""

import re
import subprocess

from tests.harness import answer, eventually, tool
from tests.services.bank import unique
from tests.services.hindsight_server import ENVIRONMENT, KEY
from tests.services.repository import Repo
from tests.services.rig import prefixed
from tests.services.watching import act

CONCLUSION = "The importer now skips blank rows; the currency column is still to be done."
OFFICIAL_RETAIN = """
import sys
from hindsight_client import Hindsight
url, key, bank, fact = sys.argv[1:]
with Hindsight(base_url=url, api_key=key) as client:
    client.retain(bank_id=bank, content=fact, tags=["source:chat", "harness:codex"])
"""


def handoffs(server, bank):
    return [text for text in server.texts(bank) if text.startswith("Where a chat stopped")]


def test_a_first_chat_knows_the_commits_and_a_second_where_it_stopped(running, server, bank):
    host = running(handoff_enabled=True, survey_enabled=True)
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


def test_the_official_clients_fact_is_recalled_from_a_linked_worktree(running, server, proxy, tmp_path):
    repo, fact = Repo(tmp_path / unique("shop")), "The kiln runs at 1240 degrees."
    repo.commit("Start")
    shared = f"coding-agent::{repo.path.name}"
    server.configure(shared, retain_extraction_mode="chunks", enable_observations=False)
    subprocess.run(
        [ENVIRONMENT / "bin/python", "-c", OFFICIAL_RETAIN, proxy.url, KEY, shared, fact], check=True
    )
    host = running(bank_scope="repo", bank_id="", handoff_enabled=True, max_block_chars=1000)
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


def test_the_route_migrates_a_store(running, server, bank):
    host = running()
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
