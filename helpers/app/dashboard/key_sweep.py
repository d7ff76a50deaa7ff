"""Moves keys out of the settings files, which the host sends to the page unmasked while the plugin is off."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from ...core.events import EventStream, Problem, Recovered
from ...core.layers import read_file, read_or_defaults
from ...core.outcomes import PlainError
from ...host.config import FILE, name_of, saved_files
from . import keys

KIND = "key_in_settings"


def sweep(events: EventStream, seen: dict[Path, int]) -> None:
    """Blocks. Looks at the files that have changed since their time in `seen`."""
    with events.contained("key sweep"):
        for (project, _), path in saved_files().items():
            try:
                if seen.get(path) == (changed_at := path.stat().st_mtime_ns):
                    continue
                seen[path] = changed_at
                _move_keys(path, project)
            except FileNotFoundError:
                continue
            except (PlainError, OSError) as error:
                message = f"{name_of(path)} holds a key that could not be moved to the secrets: {error}"
                events.emit(Problem(KIND, name_of(path), "A key is in a settings file", message, "info"))
            else:
                events.emit(Recovered(KIND, name_of(path)))


def _move_keys(path: Path, project: str) -> None:
    """A key leaves its file only once the host reads it back from the secrets."""
    try:
        saved = read_file(path)
    except ValueError:
        return  # Whoever reads the settings reports that.
    if (moved := keys.moved_out(saved, project)) == saved:
        return
    path = path.resolve()
    with TemporaryDirectory(dir=path.parent) as aside:
        draft = Path(aside, FILE)
        draft.write_text(json.dumps(moved, indent=2))
        shutil.copymode(path, draft)
        if read_or_defaults(path) == saved:  # Or somebody has saved meanwhile.
            draft.replace(path)
