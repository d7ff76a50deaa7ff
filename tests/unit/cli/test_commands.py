import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from helpers.cli.main import main
from helpers.core.origin import caused_by
from helpers.store.records import Record

BOTH = {"tea": "Prefers tea.", "oslo": "Lives in Oslo."}
NOON = 1_800_014_400  # 2027-01-15T12:00:00Z
CHANGES = [("repair",), ("restore", "--undo", 2), ("purge", "tea", "--yes"), ("import", "-")]
STORE_COMMANDS = [*CHANGES, ("history",), ("export", "-"), ("migrate",)]
NEW = '{"id": "new", "text": "Uses vim."}'


@pytest.fixture
def edited(stocked):
    """Adopted at noon; a minute later `oslo` is deleted, and after another `cat` is added."""
    now = [NOON + 0.5]
    with stocked.plugin_store(now=lambda: now[0]) as store:
        store.open()
        now[0] += 60
        store.commit(remove=["oslo"])
        now[0] += 60
        store.commit([Record("cat", "Has a \x1b[2Jcat.\nAnd a dog.")])
    return stocked


def test_history_shows_text_as_text(edited):
    lines = edited.run("history", "--limit", 2).output.splitlines()
    assert lines[1::2] == ["    + cat  Has a \\x1b[2Jcat. And a dog.", "    - oslo  Lives in Oslo."]
    assert [change["id"] for change in edited.json("history", "--before", 3)["changes"]] == [2, 1]


def test_a_time_copied_from_history_includes_its_change(edited):
    shown = edited.run("history").output.splitlines()[2].split()[1]
    edited.json("restore", "--to", shown)
    assert edited.read_as_stock() == {"tea": "Prefers tea."}
    edited.json("restore", "--to", "2027-01-15 13:00:30+01:00")
    assert edited.read_as_stock() == BOTH


def test_undo_keeps_later_changes(edited):
    edited.json("restore", "--undo", 2)
    assert set(edited.read_as_stock()) == {"tea", "oslo", "cat"}


def test_purge_erases_the_text_from_every_file_also_from_history(edited):
    assert edited.json("purge", "tea", "--containing", "Oslo", "--yes")["purged"] == ["tea", "oslo"]
    contents = b"".join(found[0] for found in edited.files().values() if found)
    assert (b"Oslo" in contents, b"Prefers" in contents, b"a dog" in contents) == (False, False, True)
    assert edited.json("purge", "tea", "--yes", code=1)["unknown"] == ["tea"]


@pytest.mark.parametrize("arguments", CHANGES, ids=lambda arguments: arguments[0])
def test_a_dry_run_changes_nothing(edited, arguments):
    before = edited.files()
    assert edited.run(*arguments, "--dry-run", input=NEW).exit_code == 0
    assert edited.files() == before


def test_a_store_that_the_plugin_has_loaded_is_read_but_not_changed(edited):
    with edited.plugin_store() as store:
        store.commit([Record("late", "Not in a checkpoint yet.")])
        for arguments in CHANGES:
            result = edited.run(*arguments, input=NEW)
            assert (result.exit_code, "is in use by Agent Zero" in result.output) == (1, True)
        assert len(edited.json("history")["changes"]) == 4
        assert "Not in a checkpoint yet." in edited.run("export", "-").stdout


def test_no_store_is_changed_under_an_agent_zero_that_runs_without_the_plugin(stocked):
    stocked.write("run_ui.py", "input()")
    before = stocked.files()
    with subprocess.Popen([sys.executable, "run_ui.py"], cwd=stocked.root, stdin=subprocess.PIPE) as host:
        result = stocked.run("import", "-", input=NEW)
        host.communicate(b"\n")
    assert (result.exit_code, f"process {host.pid}" in result.stderr, stocked.files()) == (1, True, before)


def test_export_has_what_stock_wrote_while_the_plugin_was_off(stocked):
    stocked.json("repair")
    stocked.save_as_stock(**BOTH, new="Saved by stock.")
    before = stocked.files()
    lines = stocked.run("export", "-").stdout.splitlines()
    assert ([json.loads(line)["id"] for line in lines], stocked.files()) == (["tea", "oslo", "new"], before)


def test_an_export_moves_into_a_new_project_with_its_secrets_masked(stocked, tmp_path):
    file = tmp_path / "out.jsonl"
    stocked.write("usr/projects/shop/.a0proj/secrets.env", "CITY=Oslo")
    stocked.json("export", file)
    assert "exists" in stocked.json("export", file, code=2)["error"]

    assert stocked.json("import", file, "--store", "projects/shop")["added"] == 2

    stocked.json("export", file, "--force", "--store", "projects/shop")
    texts = [json.loads(line)["text"] for line in file.read_text().splitlines()]
    assert (texts, file.stat().st_mode & 0o777) == (["Prefers tea.", "Lives in §§secret(CITY)."], 0o600)


@pytest.mark.parametrize("arguments", [("import", "-", "--dry-run"), ("import", "-")])
def test_a_bad_import_into_a_new_store_creates_nothing(a0, arguments):
    before = a0.files()
    result = a0.run(*arguments, input=f"{NEW}\n{{oops")
    assert (result.exit_code, "Line 2" in result.stderr, a0.files()) == (1, True, before)


@pytest.mark.parametrize("arguments", STORE_COMMANDS, ids=lambda arguments: arguments[0])
def test_no_store_name_reaches_outside_its_folder(stocked, tmp_path, arguments):
    for outside in (tmp_path / "outside", stocked.root / "usr/outside", stocked.root / "usr/.a0proj/memory"):
        stocked.save_as_stock(outside, tea="Not yours.")
    before = stocked.files()
    names = ["../outside", "../../../outside", "default/../../outside", tmp_path / "outside", "projects/.."]
    for name in (*names, "", ".", "..", "*", "default\0", "x" * 5000):
        result = stocked.run(*arguments, "--store", name, input=NEW)
        assert (result.exit_code, "has no memory store named" in result.stderr) == (2, True), name
    assert stocked.files() == before


def test_an_export_cannot_overwrite_a_store(stocked):
    stocked.json("export", stocked.default / "index.pkl", "--force", code=2)
    assert stocked.read_as_stock() == BOTH


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (("restore",), "one of --to"),
        (("restore", "--to", "01/02/2027"), "is not a time"),
        (("purge", "tea"), "--yes"),
        (("purge", "--containing", " ", "--yes"), "Name the memories"),
        (("import", "absent.jsonl"), "cannot be read"),
        (("migrate", "--project", ".."), "no project named"),
    ],
)
def test_wrong_usage_exits_with_2(edited, arguments, reason):
    assert reason in edited.json(*arguments, code=2)["error"]


@pytest.mark.parametrize("command", ["doctor", "install"])
def test_a_folder_that_is_no_agent_zero_is_refused(tmp_path, command):
    (tmp_path / "usr/bin").mkdir(parents=True)
    result = CliRunner().invoke(main, [command], env={"A0_ROOT": str(tmp_path)})
    assert (result.exit_code, "is not an Agent Zero" in result.stderr) == (2, True)
    assert len(list(tmp_path.rglob("*"))) == 2


def test_a_damaged_store_never_replaces_the_last_good_export(stocked, tmp_path):
    file = tmp_path / "backup.jsonl"
    stocked.json("export", file)
    good = file.read_bytes()
    (stocked.default / "index.pkl").write_bytes(b"")
    assert "was kept" in stocked.json("export", file, "--force", code=1)["error"]
    assert file.read_bytes() == good


def test_export_names_a_memory_that_import_would_refuse(a0, tmp_path):
    a0.save_as_stock(tea="Prefers tea.", long="x" * 1_000_001)
    (note,) = a0.json("export", tmp_path / "out.jsonl", code=1)["oversized"]
    assert "refuse line 2" in note


def test_odd_areas_of_an_export_come_back_as_they_were(a0):
    records = [{"id": "a", "text": "A", "metadata": {"id": "a", "area": [1]}}]
    records.append({"id": "b", "text": "B", "metadata": {"id": "b"}})
    a0.run("import", "-", input=json.dumps(records))
    records[1]["metadata"]["area"] = "main"  # Without one, it would never be recalled.
    assert [*map(json.loads, a0.run("export", "-").stdout.splitlines())] == records


def test_purge_by_text_spares_a_memory_that_no_longer_holds_it_and_finds_copies(stocked):
    with stocked.plugin_store() as store:
        store.commit([Record("oslo", "Lives in Bergen.")])
    copy = stocked.write("usr/memory_hardening/quarantine/old/index.pkl", "Once lived in Oslo.")
    assert stocked.json("purge", "--containing", "Oslo", "--yes")["history_only"] == ["oslo"]
    assert stocked.read_as_stock()["oslo"] == "Lives in Bergen."
    assert "Oslo" not in stocked.run("history").output
    assert stocked.json("purge", "--containing", "Oslo", "--yes", code=1)["copies"] == [str(copy)]


def test_a_dry_purge_names_the_chat_that_the_memory_came_from(stocked):
    with stocked.plugin_store() as store, caused_by("memorize", "told"):
        store.commit([Record("nuts", "User is allergic to nuts.")])
    stocked.write("usr/chats/told/chat.json", '{"history": "Nuts give me a rash."}')
    dry, real = (stocked.json("purge", "nuts", flag)["holders"] for flag in ("--dry-run", "--yes"))
    assert dry == real and [holder["name"] for holder in dry] == ["told"]


def test_half_a_checkpoint_is_no_store(edited):
    edited.write("usr/memory/default/.hardening/scratch/ab12/index.faiss", "half")
    assert [report["store"] for report in edited.json("repair")["stores"]] == ["default"]
