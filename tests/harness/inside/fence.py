"""Keeps a host under test off the network, and from changing the machine.

A child process escapes this hook, so programs are allowed by name. Left alone, the host would run
`chpasswd` when its settings are saved, and its bundled plugins `apt-get` and `uv` at startup.
"""

import errno
import os
from pathlib import Path

LOOPBACK = (None, "", "127.0.0.1", "localhost", b"127.0.0.1", b"localhost")

allowed_ports = set()
allowed_programs = {"git", "uname", "ldconfig"}


def audit(event, arguments):
    if event in ("socket.connect", "socket.sendto"):
        address = arguments[1]
        if not (isinstance(address, tuple) and address[0] in LOOPBACK and address[1] in allowed_ports):
            raise ConnectionRefusedError(errno.ECONNREFUSED, refusal(address))
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        if arguments[0] not in LOOPBACK:
            raise ConnectionRefusedError(errno.ECONNREFUSED, refusal(arguments[0]))
    elif event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system"):
        program = os.fsdecode(arguments[0])
        if event == "os.system" or Path(program).name not in allowed_programs:
            raise PermissionError(errno.EACCES, refusal(program))


def refusal(what):
    return f"The test harness does not allow {what}"
