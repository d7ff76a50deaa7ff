"""Builds the wheel, and from it the zip for Agent Zero's plugin installer: `python -m scripts.dist [OUT]`."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

from helpers.cli.install import NOT_SHIPPED, copy, shipped_parts
from helpers.cli.installation import PLUGIN
from helpers.core.release import ROOT, VERSION


def build(folder: Path) -> tuple[Path, Path]:
    wheel, plugin_zip = folder / f"{PLUGIN}-{VERSION}-py3-none-any.whl", folder / f"{PLUGIN}-{VERSION}.zip"
    # In the checkout, setuptools would pack files that an earlier build left in build/lib.
    with TemporaryDirectory() as source:
        for part in (*shipped_parts(), ROOT / "pyproject.toml"):
            copy(part, Path(source, part.name), NOT_SHIPPED)
        offline = ("--no-deps", "--no-index", "--no-build-isolation")
        subprocess.run(
            [sys.executable, "-m", "pip", "wheel", "-q", *offline, "-w", folder, source], check=True
        )
    with ZipFile(wheel) as built, ZipFile(plugin_zip, "w") as plugin:
        for member in built.infolist():
            if member.filename.startswith(f"{PLUGIN}/"):
                plugin.writestr(member, built.read(member.filename), ZIP_DEFLATED)
    return wheel, plugin_zip


if __name__ == "__main__":
    print(*build(Path(sys.argv[1] if sys.argv[1:] else "dist")), sep="\n")
