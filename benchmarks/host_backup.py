"""The host's Backup, then its Restore, with the real local server and a full outbox."""

import argparse
import runpy
import shutil
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

from helpers.hindsight.local.home import PROGRAMS
from tests.harness import eventually
from tests.services.bank import Inspector
from tests.services.hindsight_server import ENVIRONMENT, KEY, Embeddings, QuietServer, free_port
from tests.services.host_backup import back_up, queue, queued, restore
from tests.services.rig import prefixed
from tests.services.watching import act

from .measure import hardware, print_table, real_hosts

DATA = "usr/memory_hardening/hindsight"
OUTBOX_MB = 5
WAYS = {
    "overwrite": {},
    "clean first": {"clean_before_restore": "true"},
    "keep the old files": {"overwrite_policy": "backup"},
    "database and outbox lost": {},
}


def start(host, port, embedder):
    own = {"PROVIDER": "openai", "OPENAI_BASE_URL": f"http://127.0.0.1:{embedder.server_port}/v1"}
    own |= {"OPENAI_API_KEY": "unused", "OPENAI_MODEL": "words"}
    variables = {f"HINDSIGHT_API_EMBEDDINGS_{name}": value for name, value in own.items()}
    variables["HINDSIGHT_API_MCP_ENABLED"] = "false"
    host.root.parent.chmod(0o755)  # For the server's account.
    (host.root / PROGRAMS).mkdir(parents=True)
    (host.root / PROGRAMS / "environment").symlink_to(ENVIRONMENT)
    host.allow_port(port)
    host.allowed_programs |= {"python", "pg_basebackup"}
    local = prefixed(local_port=port, local_llm_provider="mock", local_variables=variables)
    host.start(settings=local | prefixed(local_enabled=True, api_key=KEY, outbox_max_mb=OUTBOX_MB))
    wait_for_server(host)


def wait_for_server(host):
    eventually(lambda: act(host, "local_status")["state"] == "running", timeout=240, every=0.5)


def limit_outbox(host, megabytes):
    host.configure(prefixed(outbox_max_mb=megabytes))


def self_update_zip(host):
    """Runs only the function of the updater that zips, and puts the database back from its zip."""
    updater = runpy.run_path(str(host.root / "docker/run/fs/exe/self_update_manager.py"))
    archive = updater["create_usr_backup"](
        repo_dir=host.root,
        backup_path=str(host.root.parent),
        backup_name="update.zip",
        conflict_policy="overwrite",
        logger=SimpleNamespace(log=lambda line: None),
    )
    with zipfile.ZipFile(archive) as zipped:
        act(host, "local_stop")
        shutil.rmtree(host.root / DATA / "home")
        zipped.extractall(host.root, [name for name in zipped.namelist() if name.startswith(f"{DATA}/home")])
    act(host, "local_start")
    wait_for_server(host)


def one_round(host, bank, number, way, facts, items):
    facts.append(f"Kiln {number} runs at {1200 + number} degrees.")
    bank.seed("kept", facts[-1])
    host.seed(facts[-1])
    archive = back_up(host)
    bank.seed("kept", "This came after the Backup.")
    if way == "database and outbox lost":
        host.toggle(False)
        shutil.rmtree(host.root / DATA)
        for path in host.usr.glob("memory_hardening/hindsight.sqlite3*"):
            path.unlink()
        host.toggle(True)
    else:
        items += host.call(queue, f"after{number}", 3)
    with ThreadPoolExecutor() as threads:
        restoring = threads.submit(restore, host, archive, **WAYS[way])
        while not restoring.done():
            items += host.call(queue, f"during{len(items)}", 1)
        restoring.result()
    wait_for_server(host)
    found = sorted(bank.memories("kept")), host.texts(), host.call(queued)
    return [left == sorted(right) for left, right in zip(found, (facts, facts, items), strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="the first round's number, for a run in pieces")
    options = parser.parse_args()
    port, facts, results = free_port(), [], {way: [] for way in WAYS}
    with real_hosts() as lend, lend() as host, QuietServer(("127.0.0.1", 0), Embeddings) as embedder:
        threading.Thread(target=embedder.serve_forever, daemon=True).start()
        try:
            start(host, port, embedder)
            items = []
            while host.stats()["hindsight"]["outbox"].get("size_bytes", 0) < OUTBOX_MB * 2**20 * 0.98:
                items += host.call(queue, f"filler{len(items)}", 5, 4000)
            limit_outbox(host, OUTBOX_MB * 2)  # Or it would rightly refuse the lines that come meanwhile.
            with Inspector(f"http://127.0.0.1:{port}") as bank:
                for number in range(options.first, options.first + options.rounds):
                    way = list(WAYS)[number % len(WAYS)]
                    results[way].append(one_round(host, bank, number, way, facts, items))
                    print(number, way, results[way][-1], len(items), "items", flush=True)
                problems = [note["title"] for note in host.notifications() if note["type"] == "error"]
                self_update_zip(host)
                update_restores = sorted(bank.memories("kept")) == sorted(facts)
        except BaseException:
            print(host.console()[-3000:], act(host, "local_status"), act(host, "local_logs")["log"])
            raise
        finally:
            host.toggle(False)
            embedder.shutdown()
    header = ["Restore", "Rounds", "Server's memories", "Native memories", "Outbox"]
    rows = [
        [way, str(len(runs)), *(str(sum(ok)) for ok in zip(*runs, strict=True))]
        for way, runs in results.items()
        if runs
    ]
    print_table(f"Rounds that came back whole ({hardware()})", header, *rows)
    print(f"\nError notices: {problems}. The self-update's zip gives back the database: {update_restores}.")
    return not (update_restores and all(all(run) for runs in results.values() for run in runs))


if __name__ == "__main__":
    sys.exit(main())
