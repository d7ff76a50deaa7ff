import pytest

from tests.harness import eventually

DECISION = "Round invoices half to even\n\nThe auditors rejected rounding half up."


@pytest.fixture
def rig(project_rig):
    return project_rig


def test_a_decision_reaches_the_very_first_message_and_then_comes_from_the_bank(rig, proxy):
    repo = rig.repo().fill(3)
    sha = repo.commit(DECISION + " Ask with password=hunter2x9")

    first = rig.chat().ask("How do we round invoices?")

    assert f"Commit {sha[:12]}" in first
    assert "auditors rejected rounding half up" in first
    assert "hunter2x9" not in first
    eventually(lambda: rig.status()["ingestion"]["complete"])
    assert rig.chat().ask("How do we round invoices?") == ""
    assert f"Commit {sha[:12]} in shop" in rig.tool("recall", "shop", query="round invoices auditors")
    assert not proxy.seen(b"hunter2x9")


def test_seeding_goes_newest_first_a_batch_at_a_time_and_resumes(rig, proxy, server, monkeypatch):
    monkeypatch.setattr("helpers.hindsight.project.history.BATCH", 3)
    rig.configure(seed_limit=5)
    rig.repo().fill(8)
    proxy.cut("/memories")
    rig.chat().ask("ok")

    waiting = eventually(rig.items)
    assert len(waiting) == 3
    assert "Tune worker 7 " in waiting[0]["preview"]
    assert not rig.status()["ingestion"]["complete"]

    proxy.heal()
    rig.restart()
    assert rig.run_task("git_history") == "ok"
    assert len(server.documents(rig.bank("shop"))) == 5

    sent = len(proxy.seen("/memories"))
    rig.restart()
    assert rig.run_task("git_history") == "no_results"
    assert len(proxy.seen("/memories")) == sent


def test_a_rebased_commit_keeps_one_document_which_names_its_new_hash(rig, server):
    repo = rig.repo()
    assert rig.run_task("git_history") == "no_results"
    repo.commit("Start", {"a": "a"})
    repo.git("switch", "-qc", "topic")
    old = repo.commit(DECISION, {"b": "b"})
    rig.run_task("git_history")
    repo.git("switch", "-q", "main")
    repo.commit("Meanwhile", {"c": "c"})
    repo.git("rebase", "-q", "main", "topic")

    rig.run_task("git_history")

    texts = server.texts(rig.bank("shop"))
    assert len(texts) == 3
    assert [text for text in texts if repo.git("rev-parse", "HEAD")[:12] in text and "auditors" in text]
    assert old[:12] not in str(texts)


def test_full_adds_bounded_and_redacted_diffs_of_recent_commits(rig, server):
    rig.configure(git_ingest="full", git_diff_limit=1)
    repo, token, key = rig.repo(), "ghp_" + "aB3" * 12, "MIIEow1" * 9
    repo.commit("Old", {"old.py": "old_line = 1\n"})
    repo.commit("Token", {"token.txt": f"{token}\n"})
    repo.git("rm", "-q", "token.txt")
    files = {
        "big.py": "fresh_line = 2\n" * 5000,
        ".env": "PLAIN=unshaped\n",
        "notes.txt": f"-----BEGIN RSA PRIVATE KEY-----\n{key}\n-----END RSA PRIVATE KEY-----\n",
    }
    sha = repo.commit("New", files)

    assert rig.run_task("git_history") == "ok"

    (diff,) = [text for text in server.texts(rig.bank("shop")) if "these changes" in text]
    assert diff.startswith(f"Commit {sha[:12]} in shop")
    assert "fresh_line" in diff
    assert "- [redacted]" in diff
    assert len(diff) < 4300
    assert not [text for text in ("old_line", "unshaped", token, key) if text in diff]


@pytest.mark.parametrize("changes", [{"git_ingest": "none"}, {"retain_enabled": False}])
def test_switched_off_nothing_is_read_or_sent(rig, proxy, changes):
    rig.configure(**changes)
    rig.repo().commit(DECISION)

    assert rig.chat().ask("How do we round invoices?") == ""
    assert rig.status()["ingestion"]["complete"]
    assert not proxy.seen("/documents")


def test_an_outage_is_recorded_and_the_next_chat_tries_again(rig, proxy):
    rig.repo().commit(DECISION)
    proxy.cut()
    assert rig.run_task("git_history") == "failed"
    proxy.heal()
    assert rig.run_task("git_history") == "ok"


def test_the_survey_keeps_its_budget_and_is_refreshed_after_enough_commits(rig, server):
    rig.configure(git_ingest="none", survey_enabled=True, survey_max_tokens=1000, survey_refresh_commits=2)
    repo, asked = rig.repo(), []
    repo.commit("Start", {"README.md": "A kiln shop. " * 5000, "src/a.py": "", ".env": "A=b"})

    async def ask(system, message):
        asked.append(system + message)
        return f"<think>hm</think>Outline {len(asked)}. " + "More words. " * 2000

    outcomes = []
    for _ in range(3):
        outcomes.append(rig.run_task("survey", ask=ask))
        rig.drain()
        repo.commit("Another")

    assert outcomes == ["ok", "no_results", "ok"]
    assert "src/a.py" in asked[0]
    assert "A kiln shop." in asked[0]
    assert ".env" not in asked[0]
    (text,) = server.texts(rig.bank("shop"))
    assert "\n\nOutline 2." in text
    assert len(asked[0]) + len(text) <= 1000 * 4


def test_a_commit_made_after_the_seeding_reaches_the_next_chats_first_message(rig):
    repo = rig.repo().fill(2)
    rig.run_task("git_history")
    repo.commit(DECISION)

    assert not rig.status()["ingestion"]["complete"]
    assert "auditors rejected" in rig.chat().ask("How do we round invoices?")
