"""The local server's folder. The server's account can write to `home` alone."""

import os
import pwd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.outcomes import PlainError

LARGEST_LOG = 5_000_000
TAIL_BYTES = 64_000


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.environment = path / "environment"
        self.python = self.environment / "bin" / "python"
        self.program = self.environment / "bin" / "hindsight-api"
        self.unfinished = path / "install.unfinished"
        self.install_lock = path / "install.lock"
        self.install_log = path / "install.log"
        self.lock = path / "server.lock"
        self.record = path / "server.json"
        self.log = path / "server.log"
        self.own = path / "home"
        self.models = self.own / "models"
        self.instances = self.own / ".pg0" / "instances"

    @property
    def installed(self) -> bool:
        return self.program.exists() and not self.unfinished.exists()

    def create(self) -> None:
        """Whatever the umask, because another account has to pass through."""
        for folder in reversed((self.path, *self.path.parents)):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                folder.chmod(0o755)

    def hand_over(self, account: "Account") -> None:
        """A copy or a restore leaves the files to root, and with modes that PostgreSQL refuses."""
        self.own.mkdir(mode=0o700, exist_ok=True)
        self.own.chmod(0o700)
        if not account.user:
            return
        ids = account.user.pw_uid, account.user.pw_gid
        for parent, folders, files in os.walk(self.own):
            for name in (*folders, *files):
                os.lchown(Path(parent, name), *ids)
            if "PG_VERSION" in files:
                Path(parent).chmod(0o700)
        os.chown(self.own, *ids)


@dataclass(frozen=True)
class Account:
    user: pwd.struct_passwd | None
    """None when we are not root, and the server runs as we do."""

    @classmethod
    def named(cls, name: str) -> "Account":
        if os.geteuid():
            return cls(None)
        try:
            user = pwd.getpwnam(name)
        except (KeyError, ValueError):
            raise PlainError(f"There is no account {name!r:.60}. Check hindsight_local_user.") from None
        if not user.pw_uid:
            raise PlainError("PostgreSQL refuses root. Name another account in hindsight_local_user.")
        return cls(user)

    @property
    def options(self) -> dict[str, Any]:
        """For `subprocess`."""
        return {"user": self.user.pw_uid, "group": self.user.pw_gid, "extra_groups": []} if self.user else {}

    def cannot_run(self, python: Path | str, error: OSError) -> PlainError:
        who = f"The account {self.user.pw_name}" if self.user else "This account"
        return PlainError(
            f"{who} cannot run {python} ({error.strerror}). It must be able to read both "
            "hindsight_local_python and hindsight_local_data_dir, so keep both out of home folders."
        )


def tail(path: Path, start: int = 0) -> str:
    """The end of a log, in whole lines."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - TAIL_BYTES, start if start <= size else 0))
        if file.tell() > start:
            file.readline()
        return file.read().decode(errors="replace")


def shorten(log: Path) -> None:
    """In place, since the server keeps the file open."""
    if log.exists() and log.stat().st_size > LARGEST_LOG:
        log.write_text(tail(log), "utf-8")
