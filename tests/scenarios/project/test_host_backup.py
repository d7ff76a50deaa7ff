"""Hindsight's files in the host's Backup and Restore. `make bench-host-backup` adds the real server."""

import os
from concurrent.futures import ThreadPoolExecutor

from tests.services.host_backup import back_up, names_in, queue, queued, restore


def test_backup_works_beside_an_old_installation_and_restore_loses_no_queued_turn(real_host):
    host, home = real_host, "usr/memory_hardening/hindsight/home/.pg0"
    host.start("off", settings={"ledger_enabled": False})
    host.write(f"{home}/installation/18/lib/libxml2.so", "")
    host.write(f"{home}/instances/hindsight/data/PG_VERSION", "backed up")
    os.utime(host.root / home / "installation/18/lib/libxml2.so", (0, 0))
    assert b"timestamps before 1980" in back_up(host)
    host.toggle(True)
    expected = host.call(queue, "before", 20)
    host.seed("The kiln fires on Fridays.")
    assert host.post("backups", {"action": "backup"}).json()["ok"]

    archive = back_up(host)

    assert not any("snapshot-" in name for name in names_in(archive))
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
    assert host.post("backups", {"action": "list"}).json()["snapshots"]
    assert (host.root / home / "instances/hindsight/data/PG_VERSION").read_text() == "backed up"
