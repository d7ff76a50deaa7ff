"""Memorize jobs that have to run again: one JSON file each, so that damage to one spares the rest."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from math import inf
from pathlib import Path
from threading import Lock
from time import time_ns
from typing import Literal

from pydantic import BaseModel, ValidationError

from ..core.clock import Clock
from ..core.events import Counted, EventStream, Noted, Problem, Recovered
from ..core.redaction import redact

FOLDER = "memorize_queue"
LONGEST_HISTORY = 80_000
"""Characters. The host memorizes no more than this either."""
CONTEXT_CHARS = 1000
REFUSED_REST_SECONDS = 600
_UNWRITABLE = "memorize_queue_unwritable"


class QueuedJob(BaseModel):
    format: Literal[1] = 1
    scope: str
    kind: str
    chat: str
    history: str


class RetryQueue:
    """Every method but `may_hold` and the properties reads or writes files: call those off the loops."""

    def __init__(self, folder: Path, clock: Clock, events: EventStream) -> None:
        self._clock = clock
        self._folder = folder
        self._events = events
        self._lock = Lock()
        self._jobs: dict[Path, QueuedJob] | None = None
        # What the folder lacks, or still has, because the disk refused. The jobs run from RAM meanwhile.
        self._unwritten: dict[Path, QueuedJob | None] = {}
        self._disk_refuses = False
        self._claimed: set[Path] = set()
        self._refused_at: dict[Path, float] = {}

    def may_hold(self, scope: str, kind: str) -> bool:
        jobs = self._jobs
        return jobs is None or any((job.scope, job.kind) == (scope, kind) for job in jobs.copy().values())

    @property
    def waiting(self) -> Counter[str]:
        """By store, the jobs that nobody is running."""
        jobs = (self._jobs or {}).copy()
        return Counter(job.scope for path, job in jobs.items() if path not in self._claimed)

    @property
    def is_behind(self) -> bool:
        """The disk has refused something. `open` tries it again."""
        return bool(self._unwritten) or self._disk_refuses

    def open(self) -> None:
        with self._lock:
            self._loaded()
        self._save()

    def put(self, job: QueuedJob, secrets: Mapping[str, str], most: int) -> Path:
        """The job is queued as claimed by the caller. Follow with `finish`."""
        job = _fit_to_store(job, secrets)
        path = self._folder / f"{time_ns()}.json"
        with self._lock:
            jobs = self._loaded()
            job = self._without_queued_part(job)
            jobs[path] = self._unwritten[path] = job
            self._claimed.add(path)
            overflow = sorted(jobs)[:-most]
            self._remove(overflow)
        self._save()
        if overflow:
            message = (
                f"More than {most} memorize jobs are waiting, so the oldest was dropped. "
                "Mend the utility or embedding model, or raise memorize_queue_max_jobs."
            )
            self._events.emit(Counted("memorize", "dropped", len(overflow)))
            self._events.emit(Problem("memorize_queue_full", "", "Memories are being lost", message, "error"))
        return path

    def discard_covered(self, done: QueuedJob, secrets: Mapping[str, str]) -> None:
        """`done` holds what the model really read, which often includes an earlier job's history."""
        with self._lock:
            self._remove(self._covered_by(_fit_to_store(done, secrets)))
        self._save()

    def drop(self, scope: str) -> int:
        """At the user's word, the jobs that wait for this store. Returns how many."""
        with self._lock:
            jobs = self._loaded()
            paths = [path for path in jobs.keys() - self._claimed if jobs[path].scope == scope]
            self._remove(paths)
        self._save()
        self._events.emit(Counted("memorize", "dropped", len(paths)))
        return len(paths)

    def rewrite(self, change: Callable[[str], str]) -> None:
        """Put `change` of each job's history in its place."""
        with self._lock:
            for path, job in (jobs := self._loaded()).items():
                if (history := change(job.history)) != job.history:
                    jobs[path] = self._unwritten[path] = job.model_copy(update={"history": history})
        self._save()

    def claim(self, scope: str, kind: str) -> tuple[Path, QueuedJob] | None:
        """The job that has waited longest and that nobody is running. Follow with `finish`."""
        with self._lock:
            for path, job in self._loaded().items():
                if (
                    (job.scope, job.kind) == (scope, kind)
                    and path not in self._claimed
                    and self._is_due(path)
                ):
                    self._claimed.add(path)
                    return path, job
        return None

    def finish(self, path: Path, *, succeeded: bool, refused: bool = False) -> None:
        with self._lock:
            if refused:
                self._refused_at[path] = self._clock()
            self._claimed.discard(path)
            jobs = self._loaded()
            if succeeded:
                self._remove([path])
            elif path in jobs:
                jobs[path] = jobs.pop(path)  # To the back, so that a job that always fails blocks no other.
        self._save()

    def _is_due(self, path: Path) -> bool:
        return self._clock() - self._refused_at.get(path, -inf) >= REFUSED_REST_SECONDS

    def _of_same_chat(self, newer: QueuedJob) -> dict[Path, str]:
        return {
            path: job.history
            for path, job in self._loaded().items()
            if (job.scope, job.kind, job.chat) == (newer.scope, newer.kind, newer.chat)
        }

    def _covered_by(self, newer: QueuedJob) -> list[Path]:
        return [path for path, history in self._of_same_chat(newer).items() if history in newer.history]

    def _without_queued_part(self, job: QueuedJob) -> QueuedJob:
        """A chat's history grows. One job holding all of it would be clamped, and lose its oldest turns."""
        earlier = self._of_same_chat(job)
        last = earlier[max(earlier)] if earlier else ""
        at = job.history.find(last) if len(last) >= CONTEXT_CHARS else -1
        return (
            job
            if at < 0
            else job.model_copy(update={"history": job.history[at + len(last) - CONTEXT_CHARS :]})
        )

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            self._unwritten[path] = None
            self._loaded().pop(path, None)
            self._refused_at.pop(path, None)

    def _save(self) -> None:
        try:
            with self._lock:
                # Removals first, since they make room.
                for path, job in sorted(self._unwritten.items(), key=lambda change: change[1] is not None):
                    _write(path, job)
                    del self._unwritten[path]
        except OSError as error:
            message = (
                f"The queue of memorize jobs cannot be written ({error.strerror}). Its jobs wait in RAM, and "
                "a restart would lose them. Check the disk under usr."
            )
            if not self._disk_refuses:
                self._events.emit(Problem(_UNWRITABLE, "", "Memorize jobs are not on disk", message))
            self._disk_refuses = True
        else:
            if self._disk_refuses:
                self._events.emit(Recovered(_UNWRITABLE, ""))
            self._disk_refuses = False
        self._note_depth()

    def _loaded(self) -> dict[Path, QueuedJob]:
        if self._jobs is None:
            jobs = {}
            for path in sorted(self._folder.glob("*.json")):
                try:
                    jobs[path] = QueuedJob.model_validate_json(path.read_bytes())
                except (OSError, ValidationError):
                    message = (
                        f"{path} is damaged or from a newer release. It is left as it is, and not retried."
                    )
                    self._events.emit(
                        Problem(
                            "memorize_queue_file", "", "A queued job cannot be read", message, passing=True
                        )
                    )
            # Half-written files, which a kill left behind.
            self._unwritten |= {half.with_suffix(".json"): None for half in self._folder.glob("*.tmp")}
            self._jobs = jobs
        return self._jobs

    def _note_depth(self) -> None:
        self._events.emit(Noted("memorize", {"waiting": len(self._jobs or ())}))


def _write(path: Path, job: QueuedJob | None) -> None:
    aside = path.with_suffix(".tmp")
    if job is None:
        for file in (path, aside):
            file.unlink(missing_ok=True)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with aside.open("w", encoding="utf-8") as written:
        written.write(job.model_dump_json())
        written.flush()
        os.fsync(written.fileno())
    aside.replace(path)


def _fit_to_store(job: QueuedJob, secrets: Mapping[str, str]) -> QueuedJob:
    # Half an emoji cannot be written as UTF-8.
    history = redact(job.history, secrets).text[-LONGEST_HISTORY:].encode(errors="replace").decode()
    return job.model_copy(update={"history": history})
