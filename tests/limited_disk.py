"""A disk with less than a local one has, for a child process: see limited_disk.c."""

import subprocess
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".c")


def compile_library(source, folder):
    library = Path(folder, f"{source.stem}.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-o", library, source, "-ldl"], check=True)
    return library
