"""A disk with less than a local one has, for a child process: see limited_disk.c."""

import os
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).with_suffix(".c")
_MAPS_A_FILE = "import mmap, sys; f = open(sys.executable); mmap.mmap(f.fileno(), 1, access=mmap.ACCESS_READ)"


def compile_library(source, folder):
    library = Path(folder, f"{source.stem}.so")
    subprocess.run(["cc", "-shared", "-fPIC", "-O1", "-o", library, source, "-ldl"], check=True)
    return library


def environment(library, limits):
    return os.environ | {"LD_PRELOAD": str(library), "LIMITED_DISK": limits, "LIMITED_PATHS": "*"}


def working_library(folder):
    """None without a compiler, the C headers, Linux's preloading, or leave to run code from `folder`."""
    try:
        library = compile_library(SOURCE, folder)
    except (OSError, subprocess.CalledProcessError):
        return None
    command = [sys.executable, "-I", "-S", "-c", _MAPS_A_FILE]
    trial = subprocess.run(command, env=environment(library, "mmap"), capture_output=True, check=False)
    return library if b"No such device" in trial.stderr else None
