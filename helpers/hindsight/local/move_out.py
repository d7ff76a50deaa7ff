"""Takes programs and models out of usr/, where release 1.0.0 put them and where its Backups restore them."""

import errno
import os
import shutil
from pathlib import Path

from .home import Home, remove
from .install import note_database_version


def leftovers(home: Home) -> list[Path]:
    if home.programs == home.path:
        return []
    old = Home(home.path)
    # PostgreSQL's programs come first: some are dated 1970, which zip refuses.
    places = (old.own / ".pg0" / "installation", old.environment, old.models, old.own / ".cache")
    return [path for path in (*places, old.unfinished) if os.path.lexists(path)]


def move_out(home: Home) -> None:
    """PostgreSQL's programs are only deleted, because the server unpacks them again from its environment."""
    old = Home(home.path)
    for path in leftovers(home):
        target = home.programs / path.relative_to(home.path)
        wanted = old.installed if path == old.environment else path.parent == old.own
        if wanted and not target.exists():
            home.create()
            target.parent.mkdir(mode=0o700, exist_ok=True)
            _move(path, target)
            note_database_version(home)
        remove(path)


def _move(source: Path, target: Path) -> None:
    """usr/ is usually a volume of its own. A kill leaves `target` whole or missing."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        remove(aside := target.with_name(f"{target.name}.moving"))
        try:
            shutil.copytree(source, aside, symlinks=True)
            aside.rename(target)
        finally:
            remove(aside)
