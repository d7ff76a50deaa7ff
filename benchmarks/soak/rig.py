"""The processes of one run, and what its threads share."""

import json
import shutil
import threading
import time
from contextlib import ExitStack, closing, contextmanager, suppress

import httpx

from tests.harness import HostError, HostPool
from tests.services.fault_proxy import FaultProxy
from tests.services.hindsight_server import KEY, HindsightServer

from ..store import PRELOADED, preloading
from . import inside
from .record import MARK, Fault, kind_of
from .utility_model import facts_in

PROJECTS = [f"p{number:02d}" for number in range(30)]
SETTINGS = {
    "hindsight_enabled": True,
    "hindsight_api_key": KEY,
    # The server's model is a mock, so it stores each text as it is and writes no pages.
    "hindsight_retain_extraction_mode": "chunks",
    "hindsight_enable_observations": False,
    "hindsight_pages_enabled": False,
    # Faults come so often that the default pauses would keep every breaker open.
    "breaker_cooldown_sec": 3,
    "per_subdir_breaker_cooldown_sec": 3,
    "file_log_enabled": True,
    "file_log_level": "info",
}


class Rig:
    def __init__(self, host, server, proxy, record):
        self.host, self.server, self.proxy, self.record = host, server, proxy, record
        self.stock_may_run = False
        self.up = threading.Event()
        self.up.set()
        self.open_turns = set()

    @contextmanager
    def fault(self, part, how):
        fault = Fault(part=part, how=how, started=time.time())
        self.record.faults.append(fault)
        yield fault
        fault.ended = time.time()

    @contextmanager
    def unless_killed(self):
        """A call to the host may fail if a kill fell on it, and for no other reason."""
        started = time.time()
        try:
            yield
        except (HostError, httpx.TransportError):
            if not any(kill.ended >= started for kill in self.record.of_host("kill")):
                raise

    def outlast_open_turns(self):
        waiting = self.open_turns.copy()
        while waiting & self.open_turns.copy():
            time.sleep(0.1)

    def memorizing(self):
        """The questions of the turns whose memorize jobs have not ended."""
        messages = self.host.call(inside.memorizing_messages, loop="Background")
        return {mark for mark in MARK.findall(" ".join(messages)) if kind_of(mark) == "q"}

    def outlast_memorize_jobs(self):
        waiting = self.memorizing()
        while waiting := waiting & self.memorizing():
            time.sleep(0.5)

    def marks_in_ram(self):
        histories, lines = self.host.call(inside.kept_in_ram)
        return _facts(histories) | {mark for mark in MARK.findall(" ".join(lines)) if kind_of(mark) in "qa"}

    def queued_jobs(self):
        jobs = []
        for path in (self.host.usr / "memory_hardening/memorize_queue").glob("*.json"):
            with suppress(FileNotFoundError):  # Its job has just succeeded.
                jobs.append(json.loads(path.read_bytes()))
        return jobs

    def queued_marks(self):
        """A job for solutions holds the same history as one for fragments, but yields no facts."""
        return _facts(job["history"] for job in self.queued_jobs() if job["kind"] == "fragments")


def _facts(histories):
    return set(MARK.findall(" ".join(fact for history in histories for fact in facts_in(history))))


@contextmanager
def started(installation, record, folder):
    """Leaves the record, the host's console and its `usr/` in `folder`, however the run ends."""
    with ExitStack() as stack:
        server = stack.enter_context(HindsightServer())
        proxy = stack.enter_context(FaultProxy(server.url))
        pool = stack.enter_context(closing(HostPool(lean=False)))
        host = stack.enter_context(
            pool.lend(preloading(installation, folder.parent, *PRELOADED["failing-io"]))
        )
        stack.callback(_keep_evidence, host, record, folder)
        host.allow_port(proxy.port)
        host.start(settings=SETTINGS | {"hindsight_base_url": proxy.url})
        for project in PROJECTS:
            host.ensure_project(project)
        yield Rig(host, server, proxy, record)


def _keep_evidence(host, record, folder):
    host.kill()
    (folder / "record.json").write_text(record.model_dump_json())
    (folder / "console.log").write_text(host.console())
    shutil.copytree(host.usr, folder / "usr", ignore=shutil.ignore_patterns("plugins"))
