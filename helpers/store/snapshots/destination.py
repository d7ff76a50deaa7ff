"""A folder of snapshots. A manifest is moved into place after its files, so one that is there is whole."""

import hashlib
import json
import re
import shutil
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any

from filelock import FileLock, Timeout

from ..errors import Damaged, NewerFormat, StoreBusy
from ..folder import digest, sync, write_synced
from .manifest import FORMAT, File, Manifest

LONGEST_WAIT_SECONDS = 60
# Part of the format, as is the size of a piece.
HASHED_WHOLE_BELOW_BYTES = 32 << 20
_PIECE_BYTES = 1 << 20
_MANIFEST = re.compile(r"snapshot-\d+-\d{8}T\d{6}Z\.json")
_DATA = "snapshot-data"
_FILE = re.compile("[0-9a-f]{64}")


def name_of(manifest: Manifest) -> str:
    return f"snapshot-{manifest.number:06d}-{datetime.fromtimestamp(manifest.at, UTC):%Y%m%dT%H%M%SZ}.json"


def is_part_of_snapshots(path: PurePath) -> bool:
    ours = _FILE.fullmatch(path.name) or path.name == "lock"
    in_scratch = (_DATA, "scratch") in pairwise(path.parts)
    return bool(_MANIFEST.fullmatch(path.name) or (ours and path.parent.name == _DATA) or in_scratch)


def size_of(manifests: Iterable[Manifest]) -> int:
    return sum({file.sha256: file.size for manifest in manifests for file in manifest.files}.values())


class Destination:
    """The folder may hold other things of the user's: only names of our own making are ever removed."""

    def __init__(self, path: Path, pause: Callable[[], None] = lambda: None) -> None:
        """Whoever reads or writes a large file here calls `pause` between its pieces."""
        self.path, self.pause = path, pause
        self.data = path / _DATA
        self._scratch = self.data / "scratch"

    def read(self) -> tuple[list[Manifest], list[Path]]:
        """The snapshots, newest first, and the manifests that are damaged."""
        found, damaged = [], []
        for path in self.path.iterdir() if self.path.is_dir() else ():
            if _MANIFEST.fullmatch(path.name):
                try:
                    with suppress(FileNotFoundError):  # Rotated away meanwhile.
                        found.append(self._parse(path))
                except (ValueError, RecursionError):
                    damaged.append(path)
        return sorted(found, key=lambda manifest: -manifest.number), sorted(damaged)

    def snapshots(self) -> list[Manifest]:
        return self.read()[0]

    def _parse(self, path: Path) -> Manifest:
        fields = json.loads(path.read_bytes())
        if isinstance(fields, dict) and isinstance(found := fields.get("format"), int) and found > FORMAT:
            raise NewerFormat(f"A later release wrote {path}. Update the Memory Hardening plugin to use it.")
        manifest = Manifest.model_validate(fields)
        if name_of(manifest) != path.name:
            raise ValueError(path.name)
        return manifest

    def described(self, manifest: Manifest) -> dict[str, Any]:
        return {
            "snapshot": str(self.path / name_of(manifest)),
            "at": manifest.at,
            "stores": {name: store.memories for name, store in manifest.stores.items()},
            "outbox_items": manifest.outbox.items if manifest.outbox else 0,
            "size_bytes": size_of([manifest]),
            "held_for": list(manifest.held_for),
            "errors": list(manifest.errors),
        }

    def path_of(self, file: File) -> Path:
        return self.data / file.sha256

    def checksum(self, path: Path) -> str:
        """SHA-256, which for a large file would take longer than its copy. So there it is of its CRC-32s."""
        if path.stat().st_size < HASHED_WHOLE_BELOW_BYTES:
            return digest(path)
        found = hashlib.sha256()
        with path.open("rb") as file:
            while piece := file.read(_PIECE_BYTES):
                found.update(zlib.crc32(piece).to_bytes(4))
                self.pause()
        return found.hexdigest()

    def has(self, file: File) -> bool:
        path = self.path_of(file)
        return path.is_file() and self.checksum(path) == file.sha256

    def checked(self, file: File) -> Path:
        if not self.has(file):
            raise Damaged(f"{self.path_of(file)} is missing or does not match its checksum")
        return self.path_of(file)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """One writer at a time, across processes. All that follows needs it."""
        self.data.mkdir(exist_ok=True)
        lock = FileLock(self.data / "lock", timeout=LONGEST_WAIT_SECONDS)
        try:
            lock.acquire()
        except Timeout:
            raise StoreBusy(f"Another backup is still being written to {self.path}.") from None
        try:
            shutil.rmtree(self._scratch, ignore_errors=True)
            self._scratch.mkdir(exist_ok=True)
            yield
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
            lock.release()

    def aside(self) -> Path:
        """A free name for something unfinished."""
        return self._scratch / uuid.uuid4().hex

    def keep(self, synced: Path, file: File) -> None:
        synced.replace(self.path_of(file))

    def keep_bytes(self, content: bytes) -> File:
        (aside := self.aside()).write_bytes(content)
        file = File(sha256=self.checksum(aside), size=len(content))
        if not self.has(file):
            sync(aside)
            self.keep(aside, file)
        return file

    def publish(self, manifest: Manifest) -> None:
        """Adds the snapshot, or replaces the one with its number and time."""
        write_synced(aside := self.aside(), [json.dumps(manifest.model_dump(), indent=1).encode()])
        sync(self.data)
        aside.replace(self.path / name_of(manifest))
        sync(self.path)

    def disown(self, manifest: Manifest, faults: list[str]) -> None:
        """It no longer counts as good, and the next snapshot shares none of its ledgers."""
        stores = {
            name: store.but(ledger=store.ledger and store.ledger.but(signature=""))
            for name, store in manifest.stores.items()
        }
        self.publish(manifest.but(stores=stores, errors=(*manifest.errors, *faults)))

    def remove(self, manifests: Iterable[Manifest] = ()) -> None:
        """Also frees the files that no snapshot uses any more."""
        for manifest in manifests:
            (self.path / name_of(manifest)).unlink(missing_ok=True)
        sync(self.path)
        used = {file.sha256 for manifest in self.snapshots() for file in manifest.files}
        for path in self.data.iterdir():
            if _FILE.fullmatch(path.name) and path.name not in used:
                path.unlink()
