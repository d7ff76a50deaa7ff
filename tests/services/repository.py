"""Git repositories for tests and benchmarks."""

import os
import shutil
import subprocess

import pytest

VARIABLES = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{f"GIT_{role}_NAME": "Test" for role in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{role}_EMAIL": "test@example.invalid" for role in ("AUTHOR", "COMMITTER")},
}


def need_git():
    if not shutil.which("git"):
        refuse = pytest.fail if os.environ.get("CI") else pytest.skip
        refuse("git is not on PATH: install it.")


class Repo:
    def __init__(self, path):
        need_git()
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        if not (path / ".git").exists():
            self.git("init", "-q", "-b", "main")

    def git(self, *arguments, given=None):
        options = {"cwd": self.path, "env": os.environ | VARIABLES, "input": given}
        return subprocess.check_output(["git", *map(str, arguments)], text=True, **options).strip()

    def commit(self, message, files=None):
        for name, content in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
            self.git("add", "-f", "--", f":(literal){name}")
        self.git("commit", "-q", "--allow-empty", "-F", "-", given=message)
        return self.git("rev-parse", "HEAD")

    def fill(self, count):
        """Quickly, as a new history."""
        stream = []
        for n in range(count):
            message = f"Tune worker {n} of module m{n % 97}\n\nIt retried job j{n} too eagerly under load."
            who = f"committer Test <test@example.invalid> {1_600_000_000 + n * 60} +0000"
            stream.append(f"commit refs/heads/main\n{who}\ndata {len(message)}\n{message}\n")
        self.git("fast-import", "--quiet", given="".join(stream))
        return self
