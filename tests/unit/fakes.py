import errno
import itertools
import os
import sqlite3

from helpers.core.events import EventStream
from helpers.core.settings import resolve


class FakeClock:
    def __init__(self):
        self.now = 1000.0

    def __call__(self):
        return self.now


class RecordedEvents(EventStream):
    def __init__(self):
        super().__init__()
        self.seen = []
        self.subscribe(self.seen.append)

    def of(self, kind):
        return [event for event in self.seen if isinstance(event, kind)]


class ProviderError(Exception):
    def __init__(self, status_code, message):
        super().__init__(message)
        self.status_code = status_code


def settings(**saved):
    resolved, complaints = resolve(saved)
    assert not complaints
    return resolved


def make_disk_flaky(monkeypatch, sqlite_opener):
    """One plain read in 31 fails, and SQLite, reached through `sqlite_opener`, calls its own corruption."""
    calls, pread = itertools.count(1), os.pread

    def flaky(*arguments):
        if next(calls) % 31 == 0:
            raise OSError(errno.EIO, "Input/output error")
        return pread(*arguments)

    def malformed(*_, **__):
        error = sqlite3.DatabaseError("database disk image is malformed")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error

    monkeypatch.setattr(os, "pread", flaky)
    monkeypatch.setattr(sqlite_opener, malformed)
