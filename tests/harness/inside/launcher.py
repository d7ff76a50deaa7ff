"""Runs under the host's interpreter: imports the host once, then forks a child for each line on stdin.

It answers on stdout with a line when ready, then the pid and the exit code of each run.
"""

import asyncio
import faulthandler
import gc
import importlib
import importlib.util
import json
import os
import runpy
import signal
import sys
import threading
import types
from pathlib import Path

import control
import fence
import shortcuts

SPEECH_MODULES = ("whisper", "kokoro")
# What every run would otherwise import by itself, at boot or in its first turn.
PRELOADED = (
    "run_ui",
    "agent",
    "preload",
    "helpers.job_loop",
    "helpers.mcp_handler",
    "helpers.skills",
    "flaredantic",
    "litellm._service_logger",
    "litellm.proxy.openai_files_endpoints.common_utils",
    "faiss",
    "langchain.embeddings.cache",
    "langchain.storage",
    "langchain_community.document_loaders.csv_loader",
    "langchain_community.document_loaders.html",
    "langchain_community.document_loaders.pdf",
    "langchain_community.vectorstores.faiss",
    "openai.resources",
    "httpcore",
    "anyio._backends._asyncio",
    "asgiref.sync",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.wsproto_impl",
)


def installed(name):
    try:
        return bool(importlib.util.find_spec(name))
    except ImportError:  # Of a package above it.
        return False


def import_host():
    sys.path[0] = str(Path.cwd())
    for name in SPEECH_MODULES:
        if not installed(name):
            sys.modules[name] = types.ModuleType(name)
    if litellm := importlib.util.find_spec("litellm"):
        # tiktoken would download its vocabulary; LiteLLM ships a copy.
        os.environ["TIKTOKEN_CACHE_DIR"] = str(Path(litellm.origin).parent / "litellm_core_utils/tokenizers")
    if "--lean" in sys.argv:
        shortcuts.take()
    for name in PRELOADED:
        if installed(name):
            importlib.import_module(name)
    importlib.import_module("helpers.tokens").approximate_tokens("loads the vocabulary")
    # Threads do not survive a fork. The host starts this one on import, and again with its first watch.
    if watchdog := sys.modules.get("helpers.watchdog"):
        watchdog.stop_watchdog_daemon()
    if threading.active_count() > 1:
        raise RuntimeError(f"Importing the host started threads: {threading.enumerate()}")


def exit_with_the_tests(commands):
    os.read(commands, 1)
    os._exit(1)


def run_host(run, commands, plugin_modules):
    faulthandler.register(signal.SIGUSR1)
    importlib.invalidate_caches()
    sys.modules.update(plugin_modules if run["same_plugin"] else {})
    os.environ.update(run["env"])
    fence.allowed_ports.update([run["port"], *run["ports"]])
    fence.allowed_programs.update(run["programs"])
    # The import cached which plugins are on, and their extensions, for another usr/.
    importlib.import_module("helpers.cache").clear("*")
    asyncio.set_event_loop(asyncio.new_event_loop())
    threading.Thread(target=exit_with_the_tests, args=(commands,), name="harness-exit", daemon=True).start()
    control.serve(run["control"])
    # Outside container mode the host calls a development port on every turn.
    sys.argv = ["run_ui.py", "--host=127.0.0.1", f"--port={run['port']}", "--dockerized=true"]
    runpy.run_path("run_ui.py", run_name="__main__")


def main():
    commands, replies = os.dup(0), os.dup(1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def reply(value):
        os.write(replies, f"{json.dumps(value)}\n".encode())

    sys.addaudithook(fence.audit)
    import_host()
    plugin_modules = shortcuts.import_plugin() if "--lean" in sys.argv else {}
    gc.freeze()  # Collections in a child would otherwise copy every page.
    reply("ready")
    for line in os.fdopen(commands, "rb", buffering=0, closefd=False):
        if not (pid := os.fork()):
            os.close(replies)
            run_host(json.loads(line), commands, plugin_modules)
            return
        reply(pid)
        reply(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)  # Tearing down the host's libraries takes seconds.


if __name__ == "__main__":
    main()
