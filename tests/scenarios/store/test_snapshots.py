import shutil
import zipfile

from click.testing import CliRunner

from helpers.cli.main import main
from tests.harness import eventually
from tests.scenarios.guards.support import PATIENT
from tests.scenarios.store.test_other_hosts import upgraded

OSLO, KILN, DOOR = (
    "The staging database lives in Oslo.",
    "The kiln fires on Fridays.",
    "The door code is 4711.",
)


def ask(host, route="backups", **request):
    answer = host.post(route, request).json()
    assert answer["ok"], answer
    return answer


async def back_up_usr():
    from helpers import files
    from helpers.backup import BackupService

    return await BackupService().create_backup([files.get_abs_path("usr/**")], [])


def test_scheduled_snapshots_bring_back_a_deleted_usr(host, tmp_path):
    volume = tmp_path / "volume"
    host.start(settings=PATIENT | {"backup_dir": str(volume), "backup_interval_sec": 1})
    _, door = host.seed(OSLO, DOOR)
    host.chat("pottery")
    host.seed(KILN, project="pottery")
    whole = {"default": 2, "projects/pottery": 1}
    eventually(lambda: whole in [found["stores"] for found in ask(host, action="list")["snapshots"]])
    host.configure({"backup_enabled": False})
    assert ask(host, "stores", action="purge", ids=[door])["holders"] == []
    assert not any(b"4711." in path.read_bytes() for path in volume.glob("*/*") if path.is_file())
    history = ask(host, "stores", action="history")["changes"][1:]

    host.kill()
    shutil.rmtree(host.usr)
    host.start(settings=PATIENT)
    assert OSLO not in host.chat().say("Where does the staging database live?").prompt
    ask(host, action="restore", path=str(volume))

    assert OSLO in host.chat().say("Where does the staging database live?").prompt
    assert host.texts() == [OSLO] and (host.usr / "projects/pottery/.a0proj/project.json").exists()
    assert KILN in host.chat("pottery").say("On which days does the kiln fire?").prompt
    assert ask(host, "stores", action="history")["changes"][-len(history) :] == history

    ask(host, action="backup")
    assert host.stats()["backup"]["last_good_at"]
    if host.real:
        names = zipfile.ZipFile(host.call(back_up_usr)).namelist()
        assert any("ledger.db" in name for name in names) and not any("/snapshot-" in name for name in names)

    host.configure({"backup_dir": str(tmp_path / "unmounted/a0")})
    eventually(lambda: "backup_failed" in [found["kind"] for found in host.stats()["status"]["problems"]])
    assert OSLO in host.chat().say("Where does the staging database live?").prompt


def test_a_newer_host_is_restored_in_the_way_that_the_refusals_name(standin_host, tmp_path):
    host, volume = standin_host, tmp_path / "volume"
    host.start(settings=PATIENT | {"backup_dir": str(volume)})
    host.seed(OSLO)
    ask(host, action="backup")
    host.kill()
    shutil.rmtree(host.usr)

    def restore():
        return CliRunner().invoke(main, ["restore", "--from", str(volume), "--a0", str(host.root)])

    with upgraded(host):
        host.start(settings=PATIENT)
        host.seed(KILN)
        refusal = host.post("backups", {"action": "restore", "path": str(volume)}).json()["error"]
        assert "restore --from" in refusal
        host.kill()
        assert "Move memory.sqlite3" in restore().output
        (host.usr / "memory/default/memory.sqlite3").rename(tmp_path / "aside")
        assert restore().exit_code == 0
        assert host.boot().texts() == [OSLO]
