from contextlib import contextmanager

from .host import Host
from .process import HostProcess
from .provider import Provider


class HostPool:
    """Lends hosts with an empty `usr/`. Importing a host is slow, so the launchers are kept.

    `lean` trades fidelity of timing for CPU (see inside/shortcuts.py). Benchmarks switch it off.
    """

    def __init__(self, *, lean=True):
        self._lean = lean
        self._idle = []

    @contextmanager
    def lend(self, installation):
        process = next((idle for idle in self._idle if idle.installation == installation), None)
        if process:
            self._idle.remove(process)
        else:
            process = HostProcess(installation, lean=self._lean)
        process.wipe()
        host = Host(process, Provider())
        try:
            yield host
        finally:
            host.kill()
            host.provider.close()
            self._idle.append(process)

    def close(self):
        while self._idle:
            self._idle.pop().close()
