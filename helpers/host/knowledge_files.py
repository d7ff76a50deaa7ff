"""Which knowledge files a store was filled from, and whether they have changed since."""

import glob
from dataclasses import dataclass, field
from pathlib import Path
from stat import S_ISREG

SUFFIXES = (".txt", ".pdf", ".csv", ".html", ".json", ".md")
RETRY_SECONDS = 30
Stamp = tuple[int, ...]
Stamps = dict[str, Stamp]


def stamp(file: str) -> Stamp | None:
    """None if there is no such file. A copy can keep the time of modification, but not that of the change."""
    try:
        found = Path(file).stat()
    except OSError:
        return None
    return (found.st_size, found.st_mtime_ns, found.st_ctime_ns) if S_ISREG(found.st_mode) else None


@dataclass(frozen=True, slots=True)
class Place:
    """One search of the host's importer."""

    folder: str
    pattern: str
    recursive: bool

    def stamps(self) -> Stamps:
        """Of the files that it finds, named as it names them."""
        found = glob.glob(f"{self.folder.rstrip('/')}/{self.pattern}", recursive=self.recursive)  # noqa: PTH207
        return {file: now for file in found if file.lower().endswith(SUFFIXES) and (now := stamp(file))}


@dataclass
class Sources:
    subdirs: list[str] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)
    owed: set[str] = field(default_factory=set)
    """Files that were read, and found no embedder."""
    _imported: Stamps = field(default_factory=dict)
    _last_look: Stamps | None = None
    _retry_at: float | None = None

    def add(self, place: Place) -> Stamps:
        """Call before its files are read, so that a change during the import is seen afterwards."""
        self.places.append(place)
        self._imported |= (found := place.stamps())
        return found

    def look_again_at(self, file: str) -> None:
        self._imported[file] = ()

    def is_due(self, found: Stamps, now: float) -> bool:
        """Whether a file differs from the import's, and has been at rest since the look before."""
        before, self._last_look = self._last_look, found
        self._retry_at = self._retry_at or now + RETRY_SECONDS
        if self.owed and now >= self._retry_at:
            return True
        if before is None or found == self._imported:
            return False
        files = {*found, *self._imported}
        return any(before.get(file) == found.get(file) != self._imported.get(file) for file in files)

    @property
    def last_look(self) -> Stamps:
        return self._last_look or {}
