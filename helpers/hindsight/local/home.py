"""The local server's folders. The server's account can write to those named `home` alone."""

import os
import pwd
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.outcomes import PlainError
from ...core.settings import Settings

LARGEST_LOG = 5_000_000
TAIL_BYTES = 64_000
PROGRAMS = "tmp/memory_hardening/hindsight"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Home:
    def __init__(self, path: Path, programs: Path | None = None) -> None:
        """`path` holds the data, and `programs` whatever can be installed again."""
        self.path = path
        self.programs = programs = programs or path
        self.environment = programs / "environment"
        self.python = self.environment / "bin" / "python"
        self.program = self.environment / "bin" / "hindsight-api"
        self.unfinished = programs / "install.unfinished"
        self.install_lock = programs / "install.lock"
        self.install_log = programs / "install.log"
        self.own = programs / "home"
        self.models = self.own / "models"
        self.lock = path / "server.lock"
        self.record = path / "server.json"
        self.log = path / "server.log"
        self.constraints = path / "constraints.txt"
        self.instances = path / "home" / ".pg0" / "instances"
        self.held = path / "database.held"
        self.unpacking = path / "database.unpacking"
        self.replaced = path / "database.before-restore"

    @classmethod
    def of(cls, root: Path, settings: Settings) -> "Home":
        """The host zips all of usr/ for a Backup and a self-update, so no program may lie there."""
        path = (root / settings.hindsight_local_data_dir.replace("\0", "")).resolve()
        zipped = path.is_relative_to((root / "usr").resolve())
        return cls(path, (root / PROGRAMS).resolve() if zipped else path)

    @property
    def installed(self) -> bool:
        """An environment that came out of a zip has lost its run bits."""
        return os.access(self.program, os.X_OK) and not self.unfinished.exists()

    def create(self) -> None:
        """Whatever the umask, because another account has to pass through."""
        for folder in reversed((self.path, *self.path.parents, self.programs, *self.programs.parents)):
            if not folder.exists():
                folder.mkdir(exist_ok=True)
                folder.chmod(0o755)

    def link_database(self) -> None:
        """The server keeps PostgreSQL's programs and its data side by side, in its home folder."""
        if self.programs != self.path:
            link = self.own / ".pg0" / "instances"
            for folder in (self.instances, link.parent):
                folder.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(self.instances)

    def hand_over(self, account: "Account") -> None:
        """A copy or a restore leaves the files to root, and with modes that PostgreSQL refuses."""
        for top in {self.own, self.path / "home"}:
            top.mkdir(mode=0o700, exist_ok=True)
            for parent, folders, files in os.walk(top):
                if parent == str(top) or "PG_VERSION" in files:
                    Path(parent).chmod(0o700)
                if account.user:
                    for name in (".", *folders, *files):
                        os.lchown(Path(parent, name), account.user.pw_uid, account.user.pw_gid)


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


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def tail(path: Path, start: int = 0) -> str:
    """The end of a log, in whole lines and without a terminal's colours."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - TAIL_BYTES, start if start <= size else 0))
        if file.tell() > start:
            file.readline()
        return _COLOUR.sub("", file.read().decode(errors="replace"))


def shorten(log: Path) -> None:
    """In place, since the server keeps the file open."""
    if log.exists() and log.stat().st_size > LARGEST_LOG:
        log.write_text(tail(log), "utf-8")
