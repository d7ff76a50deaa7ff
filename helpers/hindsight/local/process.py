"""Starts, finds and ends the server's processes."""

import http.client
import json
import os
import re
import signal
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from threading import Thread

import psutil

from ...core.outcomes import PlainError
from ...core.settings import Settings
from .home import Account, Home

HOST = "127.0.0.1"
WORKER_ID = "memory-hardening-local"
"""The default is the host's name, which changes with each container and strands the work in flight."""
STOP_SECONDS = 20
_INHERITED = re.compile(
    r"(?i)(?:https?|all|no)_proxy|SSL_CERT_(?:FILE|DIR)|REQUESTS_CA_BUNDLE|TZ"
    r"|HF_ENDPOINT|HF_HUB_(?:\w+_TIMEOUT|DISABLE_XET)"
)
_SECRET = re.compile(r"§§secret\((\w+)\)")


def is_healthy(port: int) -> bool:
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=3)) as connection:
            connection.request("GET", "/health")
            reply = connection.getresponse()
            return reply.status == 200 and {"status", "database"} <= set(json.loads(reply.read(10_000)))
    except (OSError, ValueError, TypeError, http.client.HTTPException):
        return False


def is_taken(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return True
    return False


def given_secrets(settings: Settings, secrets: Mapping[str, str]) -> dict[str, str]:
    """Every secret that the server is told, wherever it comes from."""
    key_name = settings.hindsight_local_llm_key_name
    given = {key_name: secrets.get(key_name) or os.environ.get(key_name, "")}
    for name, value in settings.hindsight_local_variables.items():
        if named := _SECRET.findall(value):
            given |= {secret: secrets.get(secret, "") for secret in named}
        elif re.search("(?:KEY|TOKEN|SECRET|PASSWORD)$", name.upper()):
            given[name] = value
    return given


def variables(home: Home, settings: Settings, secrets: Mapping[str, str], key: str) -> dict[str, str]:
    """Built from nothing, so that the server sees none of Agent Zero's own keys."""

    def secret(found: re.Match[str]) -> str:
        if found[1] not in secrets:
            raise PlainError(f"hindsight_local_variables names the secret {found[1]}, which is not set.")
        return secrets[found[1]]

    key_name = settings.hindsight_local_llm_key_name
    own = {
        "LLM_PROVIDER": settings.hindsight_local_llm_provider,
        "LLM_MODEL": settings.hindsight_local_llm_model,
        "LLM_BASE_URL": settings.hindsight_local_llm_base_url,
        "LLM_API_KEY": given_secrets(settings, secrets)[key_name],
        "EMBEDDINGS_PROVIDER": "onnx",
        "EMBEDDINGS_ONNX_MODEL_ID": "Xenova/all-MiniLM-L6-v2",
        # A cross-encoder on a CPU takes longer than a turn may wait.
        "RERANKER_PROVIDER": "rrf",
        "WORKER_ID": WORKER_ID,
        "LOG_LEVEL": "warning",
        "TENANT_EXTENSION": key and "hindsight_api.extensions.builtin.tenant:ApiKeyTenantExtension",
        "TENANT_API_KEY": key,
    }
    downloaded = all(any(home.models.rglob(name)) for name in ("*.onnx", "tokenizer.json"))
    return {
        **{name: value for name, value in os.environ.items() if _INHERITED.fullmatch(name)},
        "HOME": str(home.own),
        "PATH": "/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HOME": str(home.models),
        "HF_HUB_OFFLINE": str(int(settings.hindsight_local_offline_models and downloaded)),
        "HINDSIGHT_API_EMBEDDINGS_ONNX_QUERY_PREFIX": "",
        "HINDSIGHT_API_EMBEDDINGS_ONNX_PASSAGE_PREFIX": "",
        **{f"HINDSIGHT_API_{name}": value for name, value in own.items() if value},
        **{name: _SECRET.sub(secret, value) for name, value in settings.hindsight_local_variables.items()},
    }


def spawn(home: Home, port: int, account: Account, given: Mapping[str, str]) -> int:
    with socket.create_server((HOST, 0)) as probe:
        database = {"HINDSIGHT_API_DATABASE_URL": f"pg0://hindsight:{probe.getsockname()[1]}"}
    home.log.touch(mode=0o600)
    with home.log.open("ab") as log:
        try:
            server = subprocess.Popen(
                # Through the interpreter, because the program's first line names where it was installed.
                [home.python, home.program, "--host", HOST, "--port", str(port)],
                cwd="/",  # A `.env` in or above it would beat every variable, and usr holds one.
                env={**database, **given},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **account.options,
            )
        except OSError as error:
            raise account.cannot_run(home.python, error) from None
        except ValueError:
            raise PlainError(
                "hindsight_local_variables holds a name or value that no variable can have."
            ) from None
    # For a moment after its start a process has no command line, and would be taken for gone.
    limit = time.monotonic() + STOP_SECONDS
    while server.poll() is None and not find(server.pid, home.program) and time.monotonic() < limit:
        time.sleep(0.005)
    Thread(target=server.wait, name="memory_hardening local server", daemon=True).start()
    return server.pid


def find(pid: int, mark: object) -> psutil.Process | None:
    """The process, if its command holds `mark`. After a restart, its id may belong to anything."""
    with suppress(psutil.Error):
        if pid > 0 and str(mark) in (process := psutil.Process(pid)).cmdline():
            return process
    return None


def end(process: psutil.Process | None, first: signal.Signals = signal.SIGTERM) -> None:
    if not process:
        return
    # Not `wait`, which never sees the end of an orphan in a container whose first process reaps nothing.
    with suppress(psutil.NoSuchProcess):
        for ending in (first, signal.SIGKILL):
            process.send_signal(ending)
            limit = time.monotonic() + STOP_SECONDS
            while time.monotonic() < limit:
                if process.status() == psutil.STATUS_ZOMBIE:
                    return
                time.sleep(0.05)


def end_with_children(process: psutil.Process | None) -> None:
    """While it starts, those are setting the database up, and would go on to start it."""
    children = []
    with suppress(psutil.NoSuchProcess):
        children = process.children(recursive=True) if process else []
    for member in (process, *children):
        end(member)


def end_database(home: Home, launched: Home) -> None:
    """PostgreSQL outlives a server that was killed. `launched` is where `home` lay at the start."""
    for pid_file in home.instances.glob("*/data/postmaster.pid"):
        with suppress(FileNotFoundError):
            pid = pid_file.read_bytes().partition(b"\n")[0]
            for top in {launched.programs, home.programs, home.path} if pid.isdigit() else ():
                end(find(int(pid), top / pid_file.parent.relative_to(home.path)), signal.SIGINT)
            pid_file.unlink()
    # Each names a process and a folder that a restart or a move has made wrong, and is written anew.
    for note in home.instances.glob("*/instance.json"):
        note.unlink(missing_ok=True)
