"""Running a program that a switch-off can end."""

import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from threading import Event
from typing import Any

import psutil

from .outcomes import PlainError

_POLL_SECONDS = 0.1


class Cancelled(PlainError):
    def __init__(self) -> None:
        super().__init__("The installation was ended by a switch-off.")


def run(command: Sequence[str], cancel: Event, seconds: float, **options: Any) -> int:
    """Gives the exit code. After `Cancelled` or `TimeoutExpired`, the program and its children have ended."""
    limit = time.monotonic() + seconds
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, **options) as program:
        try:
            while not cancel.is_set():
                with suppress(subprocess.TimeoutExpired):
                    return program.wait(_POLL_SECONDS)
                if time.monotonic() > limit:
                    raise subprocess.TimeoutExpired(command, seconds)
            raise Cancelled
        finally:
            if program.returncode is None:
                _kill(psutil.Process(program.pid))


def _kill(process: psutil.Process) -> None:
    with suppress(psutil.NoSuchProcess):
        process.suspend()  # Or it could start a child after we have listed them.
        for child in process.children():
            _kill(child)
        process.kill()
