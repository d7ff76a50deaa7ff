"""The server's database as files: packed for a Backup, and made fit to start after a Restore.

A zip of its folder keeps neither empty folders nor modes, and is not of one moment. So a Backup holds a tar.
That exists in `home` only after a Restore, which is how a Restore is noticed even if the plugin was off.
"""

import gzip
import json
import subprocess
import tarfile
import zlib
from pathlib import Path

from ...core.outcomes import PlainError
from .home import Account, Home, remove
from .process import HOST

LONGEST_COPY = 3600
_PREFIX, _SUFFIX = "database-", ".tar.gz"
# A zip drops empty folders, and so does the `git clean` of the host's self-update.
_FOLDERS = (
    *("pg_commit_ts", "pg_dynshmem", "pg_logical/mappings", "pg_logical/snapshots", "pg_notify"),
    *("pg_replslot", "pg_serial", "pg_snapshots", "pg_stat", "pg_stat_tmp", "pg_subtrans", "pg_tblspc"),
    *("pg_twophase", "pg_wal/archive_status", "pg_wal/summaries"),
)


def instances(home: Home) -> list[Path]:
    return sorted(path.parents[1] for path in home.instances.glob("*/data/PG_VERSION"))


def archives(home: Home) -> list[Path]:
    return sorted(home.path.glob(f"{_PREFIX}*{_SUFFIX}"))


def archive_name(instance: Path) -> str:
    return f"{_PREFIX}{instance.name}{_SUFFIX}"


def pack_running(instance: Path, archive: Path, account: Account) -> bool:
    """False if PostgreSQL did not give a copy."""
    try:
        about = json.loads((instance / "instance.json").read_bytes())
        program = Path(about["installation_dir"], about["version"], "bin", "pg_basebackup")
        command = [str(program), "--host", HOST, f"--port={about['port']}", f"--username={about['username']}"]
        command += ["--no-password", "--pgdata=-", "--format=tar", "--wal-method=fetch", "--compress=1"]
        with archive.open("wb") as output:
            return not subprocess.call(
                [*command, "--checkpoint=fast", "--no-manifest"],
                cwd="/",
                env={"PGPASSWORD": about["password"], "LD_LIBRARY_PATH": str(program.parents[1] / "lib")},
                stdin=subprocess.DEVNULL,
                stdout=output,
                timeout=LONGEST_COPY,
                **account.options,
            )
    except (OSError, ValueError, KeyError, TypeError, subprocess.TimeoutExpired):
        return False


def pack_stopped(instance: Path, archive: Path) -> None:
    with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
        packed.add(instance / "data", ".")


def unpack(home: Home) -> None:
    """The database is replaced only once every archive was read to its checksum."""
    if not (found := archives(home)):
        return
    remove(home.unpacking)
    for archive in found:
        data = home.unpacking / archive.name.removeprefix(_PREFIX).removesuffix(_SUFFIX) / "data"
        try:
            data.mkdir(mode=0o700, parents=True)
            with gzip.open(archive) as stream, tarfile.open(fileobj=stream, mode="r|") as packed:
                packed.extractall(data, filter="data")
                stream.read()
            (data / "PG_VERSION").stat()
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            remove(home.unpacking)
            raise PlainError(
                f"The restored {archive.name} cannot be unpacked ({type(error).__name__}). Check the disk's "
                "space and restore again, or delete it from hindsight_local_data_dir to keep the database."
            ) from None
    _retire(home, home.instances)
    home.instances.parent.mkdir(parents=True, exist_ok=True)
    home.unpacking.rename(home.instances)
    for archive in found:
        archive.unlink()


def hold(home: Home) -> None:
    """Out of a Restore's way. A Backup made without us holds loose files, and the two must not mix."""
    put_back(home)
    if home.instances.exists():
        home.instances.rename(home.held)


def release(home: Home, *, keep: bool) -> None:
    """After a Restore. With `keep`, a database that was there stays, whatever came."""
    if keep and home.held.exists():
        for archive in archives(home):
            archive.unlink()
    elif instances(home):
        _retire(home, home.held)
    put_back(home)


def put_back(home: Home) -> None:
    if home.held.exists():
        remove(home.instances)
        home.instances.parent.mkdir(parents=True, exist_ok=True)
        home.held.rename(home.instances)


def mend(home: Home) -> None:
    for instance in instances(home):
        for name in _FOLDERS:
            (instance / "data" / name).mkdir(mode=0o700, parents=True, exist_ok=True)


def _retire(home: Home, database: Path) -> None:
    if any(database.glob("*")):
        remove(home.replaced)
        database.rename(home.replaced)
    else:
        remove(database)
