"""Reads a repository with plumbing commands, such that none of the programs that it configures ever runs."""

import hashlib
import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass
from functools import partial
from tempfile import TemporaryFile
from threading import Timer

from ...core.outcomes import PlainError
from .file_kinds import is_generated, looks_secret, says_generated
from .layout import Repository

LONGEST_RUN = 30.0
LARGEST_LISTING = 8_000_000
LARGEST_PATCH = 32_000
MOST_FILES = 20
_OPTIONS = ("--literal-pathspecs", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false")
_NO_DRIVERS = ("--no-ext-diff", "--no-textconv", "--no-renames", "--ignore-submodules", "--no-commit-id")
# With no protocol allowed, a partial clone cannot fetch what it lacks, which would run its ssh command.
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_OPTIONAL_LOCKS": "0", "LC_ALL": "C"}


class GitError(PlainError):
    pass


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    author: str
    date: str
    message: str
    identity: str
    """Made of what a rebase keeps."""


class Git:
    """Every method blocks."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository

    def head(self) -> str:
        """Empty before the first commit."""
        return self._run("rev-parse", "--quiet", "--verify", "HEAD", fine=(0, 1)).strip()

    def commits(self, head: str, limit: int) -> list[Commit]:
        """Newest first. The work depends on `limit`, and not on the length of the history."""
        if not head:
            return []
        layout = "--format=%x00%H%n%an%n%aI%n%B%x00"
        listed = self._run("rev-list", f"--max-count={limit}", "--encoding=UTF-8", layout, head, "--")
        seen: Counter[str] = Counter()
        commits = []
        for entry in reversed(listed.split("\0")[1:-1:2]):
            sha, author, date, message = entry.split("\n", 3)
            seen[kept := f"{author}\n{date}\n{message}"] += 1
            identity = hashlib.sha256(
                f"{self._repository.name}\n{kept}\n{seen[kept]}".encode(errors="replace")
            )
            commits.append(Commit(sha, author, date, message.strip(), identity.hexdigest()[:32]))
        return commits[::-1]

    def commits_since(self, old: str, head: str, most: int) -> int:
        """`most` as well when `old` is no longer known."""
        if not re.fullmatch("[0-9a-f]{40,64}", old):
            return most
        span = self._run("rev-list", "--count", f"--max-count={most}", f"{old}..{head}", "--", fine=(0, 128))
        return int(span or most)

    def patches(self, sha: str) -> list[str]:
        """One for each file that is worth reading. None for a merge."""
        shallow = self._repository.common / "shallow"
        if shallow.is_file() and sha.encode() in shallow.read_bytes():
            return []  # Its parent is missing, so it would seem to add every file.
        compare = ("diff-tree", "-r", "--root", *_NO_DRIVERS)
        changed = self._worth_reading(self._run(*compare, "--name-only", "-z", sha))[:MOST_FILES]
        # A partial clone lacks some files' contents, and git then ends with 128.
        patch_of = partial(self._run, *compare, "-p", "-U2", sha, "--", most=LARGEST_PATCH, fine=(0, 128))
        patches = map(patch_of, changed)
        # A path also matches the files of a folder that took its place, and those have not been vetted.
        own = (patch.partition("\ndiff --git ")[0] for patch in patches)
        hunks = ((path, patch.partition("\n@@")[2]) for path, patch in zip(changed, own, strict=True))
        return [f"File {path}\n@@{hunk}" for path, hunk in hunks if hunk and not says_generated(hunk)]

    def files(self, head: str) -> list[str]:
        return self._worth_reading(self._run("ls-tree", "-r", "--name-only", "-z", head), most=5000)

    def text(self, head: str, path: str) -> str:
        """As committed, so no link is followed and no filter runs. Empty for what is not text."""
        content = self._run("cat-file", "blob", f"{head}:{path}", most=LARGEST_PATCH, fine=(0, 128))
        return "" if "\0" in content else content

    def _worth_reading(self, listing: str, most: int = 200) -> list[str]:
        paths = [path for path in listing.split("\0")[:-1] if not (looks_secret(path) or is_generated(path))]
        paths = sorted(paths, key=lambda path: path.count("/"))[:most]
        asked = "".join(f"{path}\0" for path in paths)
        marks = self._run("check-attr", "-z", "--stdin", "linguist-generated", given=asked).split("\0")
        marked = {
            path for path, value in zip(marks[::3], marks[2::3], strict=False) if value in ("set", "true")
        }
        return [path for path in paths if path not in marked]

    def _run(
        self, *arguments: str, most: int = LARGEST_LISTING, fine: tuple[int, ...] = (0,), given: str = ""
    ) -> str:
        """At most `most` bytes of the output."""
        variables = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith("GIT_CONFIG")
        }
        with TemporaryFile() as source, TemporaryFile() as errors:
            source.write(given.encode())
            source.seek(0)
            try:
                git = subprocess.Popen(
                    ["git", *_OPTIONS, *arguments],
                    cwd=self._repository.root,
                    env=variables | _VARIABLES,
                    stdin=source,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                )
            except OSError as error:
                raise GitError(f"git cannot be run: {error.strerror}") from None
            timer = Timer(LONGEST_RUN, git.kill)
            timer.daemon = True
            timer.start()
            with git:
                output = git.stdout.read(most) if git.stdout else b""
            timer.cancel()
            if len(output) < most and git.returncode not in fine:
                errors.seek(0)
                reason = errors.readline(300).decode(errors="replace").strip()
                raise GitError(f"git {arguments[0]} failed: {reason or f'no answer in {LONGEST_RUN:g} s'}")
        return output.decode(errors="replace")
