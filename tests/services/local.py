"""What the local server's tests share."""

import tempfile
import zipfile
from contextlib import contextmanager
from pathlib import Path

import psutil

SYSTEM_PYTHON = "/usr/bin/python3"


@contextmanager
def open_folder():
    """Unlike pytest's, one that the server's account can enter."""
    with tempfile.TemporaryDirectory(prefix="local-hindsight-") as folder:
        Path(folder).chmod(0o755)
        yield Path(folder).resolve()


def tiny_wheel(folder):
    wheel, about = folder / "tiny_server-1-py3-none-any.whl", "tiny_server-1.dist-info"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(Path(__file__).with_name("tiny_server.py"), "tiny_server.py")
        archive.writestr(f"{about}/METADATA", "Metadata-Version: 2.1\nName: tiny-server\nVersion: 1\n")
        archive.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{about}/entry_points.txt", "[console_scripts]\nhindsight-api = tiny_server:main\n")
        archive.writestr(f"{about}/RECORD", "")
    return str(wheel)


def processes_in(folder):
    return [p for p in psutil.process_iter(["cmdline"]) if str(folder) in " ".join(p.info["cmdline"] or ())]
