"""When the next snapshot is due, and how the backups stand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any

from ...core.events import Counted, Problem, Recovered
from ...core.settings import Settings
from ..environment import Environment
from ..errors import StoreError
from ..snapshots import places
from ..snapshots.checks import Verifier
from ..snapshots.destination import Destination, name_of, size_of
from ..snapshots.manifest import Manifest
from .take import Taken, plain_errors

# A start has enough to do, and an Agent Zero that was just set up anew may be about to be restored.
FIRST_AFTER_SECONDS = 120
# Also how soon a snapshot of the command line's is seen.
RETRY_SECONDS = 300
# A machine that was off or asleep gets this long to catch up before it counts as overdue.
GRACE_SECONDS = 600
VERIFY_SECONDS = 86_400
VERIFY_REST_SECONDS = 0.02


@dataclass
class Schedule:
    """`is_due`, `watch` and `stats` work from RAM, so they report a folder that hangs. The rest blocks."""

    env: Environment
    settings: Callable[[], Settings]
    take: Callable[[Path], Taken]
    _snapshots: list[Manifest] = field(default_factory=list)
    _same_disk: bool | None = None
    _error: str | None = None
    _verified_at: float | None = None
    _overdue: bool = False
    # On the monotonic clock.
    _started: float = 0
    _looked: float = -inf
    _failed: float = -inf
    _verified: float = -inf
    _late_since: float = inf
    _seen: tuple[object, ...] = ()

    def start(self) -> None:
        self._started, self._late_since, self._seen = self.env.clock(), inf, ()

    @property
    def folder(self) -> Path:
        folder = self.env.policy().backup_dir
        assert folder
        return folder

    @property
    def _last_good_at(self) -> float | None:
        return next((manifest.at for manifest in self._snapshots if not manifest.errors), None)

    def _wants_snapshot(self) -> bool:
        settings, clock = self.settings(), self.env.clock()
        interval = settings.backup_interval_sec
        fresh = (
            self._failed == -inf
            and self._snapshots
            and 0 <= self.env.now() - self._snapshots[0].at < interval
        )
        rested = clock - self._failed >= min(interval, RETRY_SECONDS)
        settled = clock - self._started >= min(interval, FIRST_AFTER_SECONDS)
        settled &= self.env.may_load.is_set() and self.env.may_rewrite.is_set()  # The host's Restore, Backup.
        return bool(settings.backup_enabled and rested and settled and not fresh)

    def _choice(self) -> tuple[object, ...]:
        return self.settings().backup_dir, self.settings().backup_enabled

    def is_due(self) -> bool:
        """Whether `step` has something to do."""
        stale = self._seen != self._choice() or self.env.clock() - self._looked >= RETRY_SECONDS
        return stale or self._wants_snapshot()

    def step(self) -> None:
        if self._seen != self._choice():
            self._seen, self._snapshots, self._failed = self._choice(), [], -inf
            self._report(None)
        try:
            self.look()
            if self._wants_snapshot():
                self.back_up()
                if self.env.clock() - self._verified >= VERIFY_SECONDS:
                    self._verify()
        except StoreError as error:
            self._failed = self.env.clock()
            self._report(str(error) if self.settings().backup_enabled else None)
        except Exception:
            self._failed = self.env.clock()  # Or a bug of ours would be tried again every second.
            raise

    def look(self) -> None:
        self._looked = self.env.clock()
        with plain_errors(folder := self.folder):
            # First, so that a volume that is away does not pass for one that has no snapshot yet.
            places.require_usable(self.env.policy(), folder.resolve())
            found = Destination(folder).snapshots()
            self._same_disk = places.shares_disk(folder, places.usr_of(self.env.policy()))
        if found and found[0].at != (self._snapshots[0].at if self._snapshots else None):
            self._report(" ".join(found[0].errors) or None)  # The command line's count too.
        self._snapshots = found

    def back_up(self) -> Taken:
        try:
            taken = self.take(self.folder)
        except StoreError as error:
            self._failed = self.env.clock()
            self.env.events.emit(Counted("backup", "failed_total"))
            self._report(str(error))
            raise
        self._snapshots, self._failed = taken.kept, -inf
        self.env.events.emit(Counted("backup", "failed_total" if taken.manifest.errors else "taken_total"))
        self._report(" ".join(taken.manifest.errors) or None)
        return taken

    def _verify(self) -> None:
        """Finds what a snapshot's own check leaves out: a single altered memory in a large store."""
        newest, folder = self._snapshots[0], self.folder
        with plain_errors(folder):
            destination = Destination(folder)
            if faults := Verifier(destination, VERIFY_REST_SECONDS).faults(newest):
                with destination.writing():
                    if newest not in destination.snapshots():
                        return  # A purge has rewritten it meanwhile.
                    destination.disown(newest, faults)
                self._snapshots = destination.snapshots()
                self._report(f"The snapshot {name_of(newest)} would not restore. {' '.join(faults)}")
                return
        self._verified, self._verified_at = self.env.clock(), self.env.now()

    def _report(self, error: str | None) -> None:
        self._error = error
        failed = Problem("backup_failed", "", "A backup failed", error or "")
        self.env.events.emit(failed if error else Recovered("backup_failed", ""))

    def watch(self) -> None:
        settings, clock, last = self.settings(), self.env.clock(), self._last_good_at
        late = settings.backup_enabled and self.env.now() - (last or 0) > 2 * settings.backup_interval_sec
        self._late_since = min(self._late_since, clock) if late else inf
        was, self._overdue = self._overdue, clock - self._late_since >= GRACE_SECONDS
        if self._overdue and not was:
            message = "No snapshot of every store was taken in time. Check that the backup folder answers."
            self.env.events.emit(Problem("backup_overdue", "", "The backup is overdue", message))
        elif was and not self._overdue:
            self.env.events.emit(Recovered("backup_overdue", ""))

    def stats(self) -> dict[str, Any]:
        snapshots = self._snapshots
        return {
            "enabled": self.settings().backup_enabled,
            "last_good_at": self._last_good_at,
            "last_error": self._error,
            "overdue": self._overdue,
            "verified_at": self._verified_at,
            "snapshots": len(snapshots),
            "size_bytes": size_of(snapshots),
            "held": sum(bool(manifest.held_for) for manifest in snapshots),
            "same_disk": self._same_disk,
            "taken_total": 0,
            "failed_total": 0,
        }
