"""Finding and installing prometheus-client.

Agent Zero lacks it, and loses its environment with its container, so our copy lives in the data folder.
"""

import shutil
import subprocess
import sys
from importlib import import_module, invalidate_caches
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event, Lock
from typing import Any

from filelock import FileLock, Timeout

from ..core import programs
from ..core.outcomes import PlainError
from ..core.redaction import redact
from ..store.folder import Stamp, stamp

NAME = "prometheus-client"
# The host gives its Execute button 120 s, and `doctor` needs some of them.
PIP_SECONDS = 60
_PIP_OPTIONS = ("--no-deps", "--only-binary=:all:", "--no-input", "--retries=1", "--timeout=15")


class Library:
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "packages" / NAME
        self.version: str | None = None
        self.installing = False
        self._module: Any = None
        self._lock = Lock()
        self._cancel = Event()
        self._tried: tuple[Stamp] | None = None

    def find(self) -> Any:
        """The `prometheus_client` module, or None. Once it is found, this touches no file."""
        if self._module is None:
            with self._lock:
                # Another process may have installed it since the last look.
                if (state := (stamp(self.folder),)) != self._tried:
                    self._tried = state
                    self._import()
        return self._module

    def _import(self) -> None:
        if self.folder.is_dir() and str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        invalidate_caches()
        try:
            import_module("prometheus_client.core")
            self.version, self._module = version(NAME), import_module("prometheus_client")
        except (ImportError, SyntaxError):  # A damaged copy counts as none, so that `install` replaces it.
            for name in [name for name in sys.modules.copy() if name.startswith("prometheus_client")]:
                del sys.modules[name]

    def install(self) -> str:
        """Blocks while pip runs, with whatever index pip is set up to use. Returns a line for the user."""
        if not self.find():
            try:
                self.folder.parent.mkdir(parents=True, exist_ok=True)
                with FileLock(self.folder.with_suffix(".lock"), timeout=0):
                    self._download()
            except Timeout:
                raise PlainError(f"{NAME} is being installed already. Try again in a minute.") from None
            except subprocess.TimeoutExpired:
                raise _failure(f"pip did not finish in {PIP_SECONDS} s") from None
            except OSError as error:
                raise _failure(str(error)) from None
        if not self.find():
            raise _failure("what pip installed cannot be imported")
        return f"{NAME} {self.version} is installed."

    def cancel_install(self) -> None:
        self._cancel.set()

    def _download(self) -> None:
        self._cancel, self.installing = Event(), True
        try:
            with TemporaryDirectory(dir=self.folder.parent) as scratch:
                aside = Path(scratch, NAME)
                pip = [sys.executable, "-m", "pip", "--disable-pip-version-check", "install", *_PIP_OPTIONS]
                command = [*pip, "--target", str(aside), f"{NAME}>=0.20,<1"]
                with Path(scratch, "errors").open("w+", errors="replace") as errors:
                    options = {"cwd": scratch, "stdout": subprocess.DEVNULL, "stderr": errors}
                    if programs.run(command, self._cancel, PIP_SECONDS, **options):
                        errors.seek(0)
                        raise _failure(errors.read().strip().rpartition("\n")[2] or "pip failed")
                shutil.rmtree(self.folder, ignore_errors=True)
                aside.rename(self.folder)
        finally:
            self.installing = False


def _failure(reason: str) -> PlainError:
    return PlainError(
        f"{NAME} could not be installed: {redact(reason).text[:300].rstrip('.')}. Check that pip can reach a "
        "package index. Only the metrics route needs it."
    )
