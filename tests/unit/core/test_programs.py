import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers.core import programs
from tests.harness import eventually
from tests.services.local import processes_in

WAITS = "import time; time.sleep(600)"


def test_a_cancelled_program_ends_with_its_children(tmp_path):
    cancel = threading.Event()
    parent = (
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {WAITS!r}, sys.argv[1], 'child'])"
    )
    with ThreadPoolExecutor() as threads:
        running = threads.submit(programs.run, [sys.executable, "-c", parent, str(tmp_path)], cancel, 600)
        try:
            eventually(lambda: processes_in(f"{tmp_path} child"))
        finally:
            cancel.set()
        with pytest.raises(programs.Cancelled):
            running.result()
    eventually(lambda: not processes_in(tmp_path))


def test_a_program_that_takes_too_long_is_ended(tmp_path):
    with pytest.raises(subprocess.TimeoutExpired):
        programs.run([sys.executable, "-c", WAITS, str(tmp_path)], threading.Event(), 0)
    assert not processes_in(tmp_path)
