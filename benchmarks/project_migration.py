"""Kills a migration halfway, runs it again, and counts the bank's documents. Then runs it a third time.

python -m benchmarks.project_migration [memories]
"""

import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from helpers.core.settings import resolve
from helpers.hindsight.project.standalone import migrate
from helpers.hindsight.workspace import Workspace
from helpers.store import unloaded
from helpers.store.environment import Environment, Policy
from helpers.store.records import Record
from helpers.store.store import Store
from tests.services.bank import Inspector
from tests.services.hindsight_server import start_apart
from tests.services.rig import plugin_settings


def place(root):
    return "default", root / "store", Environment(lambda: Policy.under(root))


def run(root, url, bank, **options):
    settings = resolve(plugin_settings(url, bank_scope="explicit", bank_id=bank, retain_timeout_seconds=60))[
        0
    ]
    return migrate(unloaded.read(Store(*place(root))), Workspace(settings), root, **options)


def killed_halfway(root, url, bank, count):
    """What the killed run had copied, and the results of the next two."""
    with closing(Store(*place(root))) as store:
        metadata = {"area": "main", "timestamp": "2025-03-04 10:00:00"}
        store.commit(
            [Record(f"m{n}", f"Service {n} listens on port {n * 7}.", metadata) for n in range(count)]
        )
    command = [sys.executable, "-m", "benchmarks.project_migration", "--child", str(root), url, bank]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=Path(__file__).parents[1]) as child:
        copied = next(done for line in child.stdout if (done := int(line)) >= count // 2)
        child.kill()
    return copied, run(root, url, bank), run(root, url, bank)


def main(count):
    url = start_apart(os.getpid(), bulk=True)
    with tempfile.TemporaryDirectory() as folder, Inspector(url) as server:
        copied, second, third = killed_halfway(Path(folder), url, "migrated", count)
        documents = server.ask("GET", "migrated", "documents", params={"limit": 1})["total"]
        memories = server.ask("GET", "migrated", "memories/list", params={"limit": 1})["total"]
    print(f"killed after {copied:,} of {count:,}")
    print(f"second run: {second.already:,} already there, {second.copied:,} copied, {second.failed} failed")
    print(f"third run: {third.copied} copied")
    print(f"the bank holds {documents:,} documents and {memories:,} memories")
    return documents == memories == count and not third.copied


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        run(Path(sys.argv[2]), *sys.argv[3:], on_progress=lambda progress: print(progress.copied, flush=True))
    else:
        sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 10_000))
