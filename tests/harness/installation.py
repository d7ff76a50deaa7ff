"""Where a host comes from, and how a throwaway copy of it is made."""

import hashlib
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

REPOSITORY = Path(__file__).resolve().parents[2]
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
HF_HOME = Path(os.environ.get("HF_HOME") or USER_CACHE / "huggingface")
LOCAL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
NOT_OF_THE_HOST = {"usr", "tmp", "logs", "memory", "tests", "docs"}
NOT_OF_THE_PLUGIN = {"tests", "benchmarks", "docs", "build", "dist", "config.json"}


@dataclass(frozen=True)
class Installation:
    root: Path
    python: Path
    real: bool

    @property
    def absence(self):
        """Why this host cannot run here, or None."""
        if not ((self.root / "run_ui.py").is_file() and self.python.is_file()):
            return f"no Agent Zero at {self.root} with {self.python}; set A0_ROOT and A0_PYTHON"
        if self.real and not shutil.which("git"):
            return "git is not on PATH, and Agent Zero does not start without it"
        return None

    def copy_host(self, target):
        """Bytecode is checked by time and size, not by path, so one compiled copy serves every run."""
        if not self.real:
            self._copy_compiled(self.root, target, NOT_OF_THE_HOST)
            return
        compiled = USER_CACHE / "memory-hardening-tests" / self._fingerprint()
        compiled.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(compiled.with_suffix(".lock")):
            if not compiled.exists():
                partial = compiled.with_suffix(".partial")
                shutil.rmtree(partial, ignore_errors=True)
                self._copy_compiled(self.root, partial, NOT_OF_THE_HOST)
                partial.rename(compiled)
        shutil.copytree(compiled, target)

    def copy_plugin(self, target):
        self._copy_compiled(REPOSITORY, target, NOT_OF_THE_PLUGIN)

    def _copy_compiled(self, source, target, left_out):
        target.mkdir(parents=True)
        for entry in _entries(source, left_out):
            if entry.is_dir():
                shutil.copytree(entry, target / entry.name, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy2(entry, target)
        # A file that does not compile fails where it is imported, with a better message.
        subprocess.run([self.python, "-m", "compileall", "-qq", target], check=False, capture_output=True)

    def _fingerprint(self):
        digest = hashlib.sha256(str(self.python.resolve()).encode())
        for entry in _entries(self.root, NOT_OF_THE_HOST):
            for path in sorted(entry.rglob("*")) if entry.is_dir() else [entry]:
                if path.is_file() and path.suffix != ".pyc":
                    digest.update(f"{path} {path.stat().st_size} {path.stat().st_mtime_ns}".encode())
        return digest.hexdigest()[:16]


def _entries(folder, left_out):
    return sorted(
        entry
        for entry in folder.iterdir()
        if entry.name not in left_out and not entry.name.startswith((".", "__pycache__"))
    )


def real_installation():
    root = Path(os.environ.get("A0_ROOT", "/a0"))
    return Installation(root, Path(os.environ.get("A0_PYTHON", "/opt/venv-a0/bin/python")), real=True)


def standin_installation():
    return Installation(REPOSITORY / "tests" / "standin", Path(sys.executable), real=False)


def local_model_absence(model=LOCAL_MODEL):
    if any((HF_HOME / "hub").glob(f"models--{model.replace('/', '--')}/snapshots/*/config.json")):
        return None
    return f"{model} is not in the Hugging Face cache at {HF_HOME}"
