"""A real Hindsight server on loopback, with its own PostgreSQL, a mock LLM and word-hash embeddings.

Run as a module it serves one whole test run: it prints its address and ends when the given process does.
"""

import json
import math
import os
import pwd
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import psutil

ENVIRONMENT = Path(os.environ.get("HINDSIGHT_VENV", "/var/tmp/memory-hardening-hindsight-1.1.0"))
KEY = "hs-test-key-5f0c1d7e9a3b"
DIMENSIONS = 384
START_SECONDS = 180
TOKENIZERS = "lib/*/site-packages/litellm/litellm_core_utils/tokenizers"
BULK_SETTINGS = {
    "VECTOR_INDEX_MIN_ROWS": "1000000",
    "DB_SESSION_SETUP_ON_ACQUIRE": "false",
    "DB_POOL_MAX_SIZE": "12",
    "LLM_TRACE_ENABLED": "false",
}
# No setting switches on the driver's statement cache, or switches off the links between memories.
BULK_PROGRAM = """
import asyncpg, gc
from hindsight_api.engine.retain import link_creation, orchestrator
from hindsight_api.main import main

async def no_links(*given, **named):
    return 0

link_creation.create_temporal_links_batch = orchestrator._run_final_semantic_ann = no_links
create_pool = asyncpg.create_pool
asyncpg.create_pool = lambda *given, **named: create_pool(*given, **named | {"statement_cache_size": 500})
gc.set_threshold(50_000)
main()
"""


def installed():
    return (ENVIRONMENT / "bin" / "hindsight-api").exists()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def word_vector(text):
    vector = [0.0] * DIMENSIONS
    for word in re.findall(r"\w+", text.lower()) or [""]:
        vector[zlib.crc32(word.encode()) % DIMENSIONS] += 1
    length = math.hypot(*vector)
    return [value / length for value in vector]


class Embeddings(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
        texts = [texts] if isinstance(texts, str) else texts
        data = [{"object": "embedding", "index": n, "embedding": word_vector(t)} for n, t in enumerate(texts)]
        usage = {"prompt_tokens": 1, "total_tokens": 1}
        body = json.dumps({"object": "list", "model": "words", "data": data, "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class QuietServer(ThreadingHTTPServer):
    request_queue_size = 128

    def handle_error(self, request, client_address):
        # Peers are killed on purpose.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class HindsightServer:
    def __init__(self, *, bulk=False):
        """With `bulk`, it spends less CPU on each item of one large bank."""
        self._bulk = bulk
        self.port, self._database_port = free_port(), free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.home = Path(tempfile.mkdtemp(prefix="hindsight-test-"))
        self.process = None
        self._embedder = QuietServer(("127.0.0.1", 0), Embeddings)
        self._user = {}
        if os.geteuid() == 0:  # PostgreSQL refuses root.
            nobody = pwd.getpwnam("nobody")
            os.chown(self.home, nobody.pw_uid, nobody.pw_gid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def __enter__(self):
        threading.Thread(target=self._embedder.serve_forever, daemon=True).start()
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._stop_database()
        self._embedder.shutdown()
        shutil.rmtree(self.home)

    def start(self):
        log = self.home / "server.log"
        program = ["-c", BULK_PROGRAM] if self._bulk else [ENVIRONMENT / "bin" / "hindsight-api"]
        command = [ENVIRONMENT / "bin" / "python", *program, "--host", "127.0.0.1", "--port", str(self.port)]
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command, cwd=self.home, env=self._variables(), stdout=output, stderr=output, **self._user
            )
        limit = time.monotonic() + START_SECONDS
        with httpx.Client(trust_env=False, timeout=2) as http:
            while self.process.poll() is None and time.monotonic() < limit:
                with suppress(httpx.TransportError):
                    if http.get(f"{self.url}/health").status_code == 200:
                        return
                time.sleep(0.2)
        raise RuntimeError(f"Hindsight did not start:\n{log.read_text(errors='replace')[-4000:]}")

    def kill(self):
        """As a crash would. PostgreSQL lives on, and `start` finds it again."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def _stop_database(self):
        for pid_file in self.home.glob(".pg0/instances/*/data/postmaster.pid"):
            with suppress(psutil.NoSuchProcess):
                postmaster = psutil.Process(int(pid_file.read_text().split()[0]))
                if Path(postmaster.cwd()) == pid_file.parent:
                    family = [postmaster, *postmaster.children()]
                    postmaster.send_signal(signal.SIGQUIT)
                    psutil.wait_procs(family, timeout=5)

    def _variables(self):
        settings = {
            "LLM_PROVIDER": "mock",
            "RERANKER_PROVIDER": "rrf",
            "DATABASE_URL": f"pg0://test:{self._database_port}",
            "EMBEDDINGS_PROVIDER": "openai",
            "EMBEDDINGS_OPENAI_BASE_URL": f"http://127.0.0.1:{self._embedder.server_port}/v1",
            "EMBEDDINGS_OPENAI_API_KEY": "unused",
            "EMBEDDINGS_OPENAI_MODEL": "words",
            "WORKER_ID": "test",
            "WORKER_POLL_INTERVAL_MS": "100",
            "LOG_LEVEL": "warning",
            "TENANT_EXTENSION": "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
            "TENANT_API_KEY": KEY,
            "MCP_ENABLED": "false",
            # Else each test's bank adds three indexes to a table that all banks share.
            "VECTOR_INDEX_MIN_ROWS": "10000",
        }
        if not any(ENVIRONMENT.glob("lib/*/site-packages/hindsight_api_slim-0.*")):  # 0.9 takes no options.
            settings["DATABASE_URL"] += "?fsync=off&jit=off"
        if self._bulk:
            settings |= BULK_SETTINGS
        return {
            "HOME": str(self.home),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            # 0.9 would download a tokenizer, of which LiteLLM brings a copy.
            "TIKTOKEN_CACHE_DIR": str(next(ENVIRONMENT.glob(TOKENIZERS), self.home)),
            **{f"HINDSIGHT_API_{name}": value for name, value in settings.items()},
        }


def start_apart(owner, errors=None, *, bulk=False):
    """A server that costs this process no time and ends with the process `owner`. Gives its address."""
    supervisor = subprocess.Popen(
        [sys.executable, "-m", "tests.services.hindsight_server", str(owner), *["bulk"] * bulk],
        cwd=Path(__file__).parents[2],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=errors,
        text=True,
        start_new_session=True,
    )
    return supervisor.stdout.readline().strip()


def serve_while_alive(pid, *, bulk):
    owner = psutil.Process(pid)
    for stop in (signal.SIGTERM, signal.SIGINT):
        signal.signal(stop, lambda *_: sys.exit())
    with HindsightServer(bulk=bulk) as server:
        print(server.url, flush=True)
        with suppress(psutil.NoSuchProcess):
            while owner.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)


if __name__ == "__main__":
    serve_while_alive(int(sys.argv[1]), bulk="bulk" in sys.argv)
