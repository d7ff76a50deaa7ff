"""Hindsight's files in the host's Backup and Restore. `make bench-host-backup` adds the real server."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.harness import eventually
from tests.services.hindsight_server import free_port
from tests.services.host_backup import back_up, names_in, queue, queued, restore
from tests.services.local import SYSTEM_PYTHON, open_folder, processes_in, tiny_wheel
from tests.services.rig import prefixed
from tests.services.watching import act


def test_backup_works_beside_an_old_installation_and_restore_loses_no_queued_turn(real_host):
    host, home = real_host, "usr/memory_hardening/hindsight/home/.pg0"
    host.start("off", settings={"ledger_enabled": False})
    host.write(f"{home}/installation/18/lib/libxml2.so", "")
    host.write(f"{home}/instances/hindsight/data/PG_VERSION", "backed up")
    os.utime(host.root / home / "installation/18/lib/libxml2.so", (0, 0))
    assert b"timestamps before 1980" in back_up(host)
    host.toggle(True)
    expected = host.call(queue, "before", 20)

    archive = back_up(host)

    ours = {name.partition("/")[2] for name in names_in(archive) if name.startswith("memory_hardening/hind")}
    assert ours == {"hindsight.sqlite3", "hindsight/database-hindsight.tar.gz"}
    host.post("hindsight", {"action": "drop", "state": "queued"})
    assert host.call(queued) == []
    host.write(f"{home}/instances/hindsight/data/PG_VERSION", "later")
    expected += host.call(queue, "after", 20)
    with ThreadPoolExecutor() as threads:
        restoring = threads.submit(restore, host, archive, clean_before_restore="true")
        while not restoring.done():
            expected += host.call(queue, f"during{len(expected)}", 1)
        restoring.result()

    assert host.call(queued) == sorted(expected)
    assert (host.root / home / "instances/hindsight/data/PG_VERSION").read_text() == "backed up"


def test_a_switch_off_ends_an_installation_and_lost_programs_are_installed_again(standin_host):
    host, port = standin_host, free_port()
    with open_folder() as folder:
        host.allow_port(port)
        host.allowed_programs |= {"python", "python3", Path(sys.executable).name}
        wheel, data = tiny_wheel(folder), folder / "data"
        os.mkfifo(stalls := folder / "constraints")  # pip waits for ever to read it.
        local = {"port": port, "data_dir": str(data), "python": SYSTEM_PYTHON, "packages": [wheel]}
        settings = prefixed(**{f"local_{key}": value for key, value in local.items()})
        host.start(settings=settings, env={"PIP_NO_INDEX": "1", "PIP_CONSTRAINT": str(stalls)})
        try:
            act(host, "local_install")
            eventually(lambda: processes_in(wheel), timeout=120)
            host.toggle(False)
            eventually(lambda: not processes_in(folder))

            stalls.unlink()
            stalls.touch()
            shutil.rmtree(data)
            host.write(data / "home/.pg0/instances/hindsight/data/PG_VERSION", "18")
            host.toggle(True)
            host.configure(prefixed(local_enabled=True))
            eventually(lambda: act(host, "local_status")["state"] == "running", timeout=120, every=0.25)
        finally:
            host.toggle(False)
        eventually(lambda: not processes_in(folder))
