"""A copy of a host, with a launcher that has imported it once and forks a child for each run."""

import inspect
import json
import os
import select
import shutil
import socket
import subprocess
import tempfile
import textwrap
from pathlib import Path

from .installation import HF_HOME

LAUNCHER = Path(__file__).parent / "inside" / "launcher.py"
NEEDED_PLUGINS = ("_memory", "_model_config", "_error_retry")


class HostError(Exception):
    """The host process died, or a function raised inside it. `type` names the exception's class there."""

    def __init__(self, message, type=None):
        super().__init__(message)
        self.type = type


class HostProcess:
    def __init__(self, installation, *, lean):
        self.installation = installation
        # Short, because it holds a Unix socket.
        self.folder = Path(tempfile.mkdtemp(prefix="a0-")).resolve()
        self.root = self.folder / "host"
        self.plugin_files = self.folder / "plugin"
        self.bundled_knowledge = self.folder / "knowledge"
        self.console = self.folder / "console.log"
        self._control = self.folder / "control"
        self._pid = None
        installation.copy_host(self.root)
        installation.copy_plugin(self.plugin_files)
        (self.root / "knowledge").mkdir(exist_ok=True)
        (self.root / "knowledge").rename(self.bundled_knowledge)
        self.wipe()
        self._installed_plugin = self.root / "usr" / "plugins" / "memory_hardening"
        if lean:  # For the launcher to import.
            shutil.copytree(self.plugin_files, self._installed_plugin)
        with self.console.open("ab") as console:
            self._launcher = subprocess.Popen(
                [installation.python, "-u", LAUNCHER, *(["--lean"] if lean else [])],
                cwd=self.root,
                env=self._environment(lean),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=console,
                bufsize=0,
                start_new_session=True,
            )
        self._read()

    def _environment(self, lean):
        """Built from nothing, so that no key or proxy of the developer's reaches the host."""
        return {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "HF_HOME": str(HF_HOME),
            "HF_HUB_OFFLINE": "1",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "A0_SET_update_check_enabled": "false",
            "A0_SET_workdir_path": str(self.root / "usr" / "workdir"),
            "A0_SELF_UPDATE_MANAGER_PATH": str(self.folder / "absent"),
            "API_KEY_OPENAI": "mock-provider-key",
            "API_KEY_OTHER": "mock-provider-key",
            **({"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} if lean else {}),
        }

    def wipe(self):
        for name in ("usr", "tmp", "logs", "knowledge"):
            shutil.rmtree(self.root / name, ignore_errors=True)
            (self.root / name).mkdir()
        for name in ("agents", "extensions", "knowledge", "plugins", "projects", "workdir"):
            (self.root / "usr" / name).mkdir()
        for bundled in (self.root / "plugins").iterdir():
            if bundled.is_dir() and bundled.name not in NEEDED_PLUGINS:
                (self.root / "usr" / "plugins" / bundled.name).mkdir()
                (self.root / "usr" / "plugins" / bundled.name / ".toggle-0").touch()
        self.console.write_bytes(b"")

    @property
    def pid(self):
        """None unless a run is alive."""
        if self._pid and select.select([self._launcher.stdout], [], [], 0)[0]:
            self.wait()
        return self._pid

    def fork(self, *, port, allowed_ports, allowed_programs, environment):
        self._control.unlink(missing_ok=True)
        run = {
            "port": port,
            "ports": sorted(allowed_ports),
            "programs": sorted(allowed_programs),
            "env": environment,
            "same_plugin": _code_of(self._installed_plugin) == _code_of(self.plugin_files),
            "control": str(self._control),
        }
        self._launcher.stdin.write(json.dumps(run).encode() + b"\n")
        self._pid = self._read()

    def wait(self):
        self._pid = None
        return self._read()

    def call(self, function, arguments, keywords, *, loop, timeout):
        request = {
            "source": textwrap.dedent(inspect.getsource(function)),
            "file": inspect.getsourcefile(function),
            "line": function.__code__.co_firstlineno,
            "name": function.__name__,
            "arguments": arguments,
            "keywords": keywords,
            "loop": loop,
        }
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            try:
                connection.connect(str(self._control))
                connection.sendall(json.dumps(request, default=os.fspath).encode() + b"\n")
                with connection.makefile("rb") as replies:
                    line = replies.readline()
            except (ConnectionError, FileNotFoundError):
                line = b""
        if not line:
            raise HostError(f"The host is not running, or died during {function.__name__}")
        reply = json.loads(line)
        if "traceback" in reply:
            raise HostError(reply["traceback"], reply["type"])
        return reply["result"]

    def close(self):
        self._launcher.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _read(self):
        if not (line := self._launcher.stdout.readline()):
            raise HostError(f"The host's launcher died:\n{self.console.read_text(errors='replace')}")
        return json.loads(line)


def _code_of(plugin):
    files = (*plugin.glob("helpers/**/*.py"), *plugin.glob("plugin.yaml"))
    return {path.relative_to(plugin): path.stat().st_mtime_ns for path in files}
