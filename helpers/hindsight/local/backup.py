"""The local server during the host's Backup and Restore."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import postgres
from .home import Account, Home
from .server import LocalServer


def left_out(home: Home) -> list[Path]:
    """What a Backup must not hold and a Restore must not clean away: it belongs to this machine or moment."""
    old = Home(home.path)
    programs = [old.environment, old.models, old.own / ".cache", old.own / ".pg0" / "installation"]
    return [*programs, old.install_lock, home.lock, home.record, home.held, home.unpacking, home.replaced]


def pack(server: LocalServer, instance: Path, archive: Path, user: str) -> None:
    """A server that cannot give a copy while it runs is stopped for one."""
    with server.locked() as record:
        if not (record.pid and postgres.pack_running(instance, archive, Account.named(user))):
            with server.interrupted(record):
                postgres.pack_stopped(instance, archive)


@contextmanager
def for_restore(server: LocalServer, *, keep: bool) -> Iterator[None]:
    """The server is stopped meanwhile. With `keep`, a database that exists is not replaced."""
    home = server.home
    with server.locked() as record, server.interrupted(record):
        postgres.hold(home)
        try:
            yield
        except BaseException:
            keep = True
            raise
        finally:
            postgres.release(home, keep=keep)
    server.tidy()
