import errno
import os
import shutil
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import psutil
import pytest

from helpers.core.outcomes import PlainError
from helpers.core.settings import resolve
from helpers.hindsight.local import backup, postgres
from helpers.hindsight.local.server import LocalServer, Record
from tests.harness import eventually

from . import hindsight_server
from .bank import Inspector
from .hindsight_server import KEY, Embeddings, QuietServer, free_port
from .local import SYSTEM_PYTHON, open_folder, processes_in, tiny_wheel
from .rig import prefixed

PROVIDER_KEY = "provider-key-81c7"
YEAR_1980 = 315_532_800


class Machine:
    def __init__(self, root):
        self.root, self.ahead = root, 0
        self.saved = {"data_dir": "data", "port": free_port(), "python": SYSTEM_PYTHON}
        self.url = f"http://127.0.0.1:{self.saved['port']}"

    def server(self, **changes):
        self.saved |= changes
        settings, complaints = resolve(prefixed(**{f"local_{k}": v for k, v in self.saved.items()}))
        assert not complaints
        secrets = {
            "HINDSIGHT_API_LLM_API_KEY": PROVIDER_KEY,
            "HINDSIGHT_API_KEY": KEY,
            "OTHER": "other-value",
        }
        return LocalServer(self.root, settings, secrets, now=lambda: time.time() + self.ahead)

    def link(self, environment):
        (self.root / "data").mkdir(mode=0o755)
        (self.root / "data/environment").symlink_to(environment)

    def starts(self):
        return self.server().logs(1000).count("started with")

    def health(self):
        return httpx.get(f"{self.url}/health", trust_env=False).json()


@pytest.fixture(scope="module")
def tiny_environment():
    with open_folder() as root, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PIP_NO_INDEX", "1")
        server = Machine(root).server(packages=[tiny_wheel(root)])
        server.install()
        yield server.home.environment


@pytest.fixture
def bare():
    with open_folder() as root:
        machine = Machine(root)
        yield machine
        machine.server().stop(hold=False)
        assert not processes_in(root)


@pytest.fixture
def machine(bare, tiny_environment):
    bare.link(tiny_environment)
    return bare


def test_nothing_is_installed_or_created_unasked(bare):
    assert bare.server().keep_running()["state"] == "not_installed"
    with pytest.raises(PlainError, match="not installed"):
        bare.server().start()
    assert not list(bare.root.iterdir())


def test_a_failed_installation_says_why_and_counts_as_none(bare, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with pytest.raises(PlainError, match="hindsight_local_python"):
        bare.server(python=str(bare.root / "missing")).install()
    with pytest.raises(PlainError, match="installation failed: ERROR"):
        bare.server(python=SYSTEM_PYTHON, packages=[str(bare.root / "gone-1-py3-none-any.whl")]).install()

    assert bare.server().status()["state"] == "not_installed"
    assert "gone-1" in bare.server().logs(10)


def test_it_runs_detached_unprivileged_on_loopback_and_with_only_its_own_secrets(machine, monkeypatch):
    monkeypatch.setenv("API_KEY_OPENAI", "the-hosts-own")
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "77")
    pid = machine.server(llm_provider="groq", variables={"EXTRA": "§§secret(OTHER)"}).start()["pid"]

    health = machine.health()
    assert health["uid"] != 0
    assert os.getsid(pid) == pid
    assert psutil.Process(pid).cmdline()[2:4] == ["--host", "127.0.0.1"]
    expected = {
        "HINDSIGHT_API_LLM_PROVIDER": "groq",
        "HINDSIGHT_API_LLM_API_KEY": PROVIDER_KEY,
        "HINDSIGHT_API_WORKER_ID": "memory-hardening-local",
        "HF_HOME": str(machine.root / "data/home/models"),
        "HF_HUB_OFFLINE": "0",
        "HF_HUB_DOWNLOAD_TIMEOUT": "77",
        "EXTRA": "other-value",
    }
    assert expected.items() <= health["variables"].items()
    assert "the-hosts-own" not in str(health)
    assert machine.server().logs(5) == "started with §§secret(HINDSIGHT_API_LLM_API_KEY)"
    with pytest.raises(PlainError, match="Stop the local server"):
        machine.server().install()


def test_a_downloaded_model_is_used_offline(machine):
    (models := machine.server().home.models).mkdir(parents=True)
    for name in ("model.onnx", "tokenizer.json"):
        (models / name).touch()
    machine.server().start()
    assert machine.health()["variables"]["HF_HUB_OFFLINE"] == "1"


def test_a_stopped_server_stays_stopped_until_it_is_started(machine):
    server = machine.server()
    server.start()
    assert server.stop()["state"] == server.keep_running()["state"] == "stopped"
    assert not processes_in(machine.root)
    assert server.start()["state"] == "running"


def test_anothers_server_is_used_and_never_stopped(machine, tiny_environment):
    with open_folder() as root:
        other = Machine(root)
        other.link(tiny_environment)
        pid = other.server(port=machine.saved["port"]).start()["pid"]
        try:
            machine.server().home.record.write_text(Record(pid=pid).model_dump_json())
            assert machine.server().start()["state"] == "external"
            with pytest.raises(PlainError, match="not started here"):
                machine.server().stop()
            assert (machine.starts(), other.server().status()["pid"]) == (0, pid)
        finally:
            other.server().stop()


def test_a_taken_port_and_a_slow_start_are_named(machine):
    with socket.create_server(("127.0.0.1", machine.saved["port"])) as holder:
        threading.Thread(target=lambda: holder.accept()[0].close(), daemon=True).start()
        with pytest.raises(PlainError, match="Another program holds port"):
            machine.server().start()
    with pytest.raises(PlainError, match=r"not healthy within 0\.5 s"):
        machine.server(variables={"DELAY": "600"}, start_timeout_seconds=0.5).start()
    assert not processes_in(machine.root)


def test_a_crash_loop_backs_off_gives_up_and_is_diagnosed(machine):
    server = machine.server(variables={"CRASH": "LLM API key is required"})
    for failures, wait in enumerate((10, 30, 90, 270, 10_000), 1):
        server.keep_running()
        eventually(lambda failures=failures: server.status()["failures"] == failures)
        machine.ahead += wait / 2
        assert (server.keep_running()["state"], machine.starts()) == ("crashed", failures)
        machine.ahead += wait / 2

    message = server.keep_running()["message"]
    assert "5 times in a row" in message
    assert "hindsight_local_llm_key_name" in message
    eventually(lambda: machine.server(variables={}).keep_running()["state"] == "running")


@pytest.mark.timeout(600)
def test_ten_starts_yield_one_real_server_which_survives_a_kill_a_move_and_a_restore(bare):
    if not hindsight_server.installed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("No Hindsight server: run `make hindsight`.")
    bare.link(hindsight_server.ENVIRONMENT)
    (bare.root / ".env").write_text("HINDSIGHT_API_LLM_PROVIDER=nonsense\n")
    with QuietServer(("127.0.0.1", 0), Embeddings) as embedder, ThreadPoolExecutor(10) as threads:
        threading.Thread(target=embedder.serve_forever, daemon=True).start()
        own = {"PROVIDER": "openai", "OPENAI_BASE_URL": f"http://127.0.0.1:{embedder.server_port}/v1"}
        own |= {"OPENAI_API_KEY": "unused", "OPENAI_MODEL": "words"}
        variables = {f"HINDSIGHT_API_EMBEDDINGS_{name}": value for name, value in own.items()}
        bare.server(llm_provider="mock", variables=variables | {"HINDSIGHT_API_MCP_ENABLED": "false"})

        (pid,) = {status["pid"] for status in threads.map(lambda _: bare.server().start(), range(10))}

        assert [p.pid for p in processes_in(bare.server().home.program)] == [pid]
        assert httpx.get(f"{bare.url}/v1/default/banks", trust_env=False).status_code == 401
        with Inspector(bare.url) as inspector:
            inspector.seed("kept", "The kiln runs at 1240 degrees.")
        psutil.Process(pid).kill()
        eventually(lambda: bare.server().status()["state"] == "crashed")
        assert not processes_in(bare.root)
        (bare.root / "usr").mkdir(mode=0o755)
        (bare.root / "data").rename(bare.root / "usr/moved")  # Now it is laid out as release 1.0.0 did.
        for path in [bare.root / "usr/moved/home", *(bare.root / "usr/moved/home").rglob("*")]:
            os.lchown(path, os.getuid(), os.getgid())
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()  # As a zip does.
        server = bare.server(data_dir="usr/moved")
        pid = server.start()["pid"]
        assert all(path.lstat().st_mtime > YEAR_1980 for path in (bare.root / "usr").rglob("*"))
        with Inspector(bare.url) as inspector:
            assert inspector.memories("kept") == ["The kiln runs at 1240 degrees."]
            (instance,) = postgres.instances(server.home)
            backup.pack(server, instance, archive := bare.root / postgres.archive_name(instance), "nobody")
            assert server.status()["pid"] == pid
            inspector.seed("kept", "This came after the Backup.")
        with backup.for_restore(server, keep=False):
            assert not processes_in(bare.root)
            shutil.copy(archive, server.home.path)
        server.start()
        with Inspector(bare.url) as inspector:
            assert inspector.memories("kept") == ["The kiln runs at 1240 degrees."]
        embedder.shutdown()


def test_a_key_from_the_environment_is_hidden_in_the_log_and_a_new_one_restarts_it(machine, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "plainwords")
    pid = machine.server(llm_key_name="OWN_KEY").start()["pid"]
    assert machine.server().logs(5) == "started with §§secret(OWN_KEY)"
    monkeypatch.setenv("OWN_KEY", "otherwords")
    assert machine.server().keep_running()["pid"] not in (pid, None)


def test_a_server_that_was_moved_while_it_ran_is_still_ours(machine):
    pid = machine.server().start()["pid"]
    (machine.root / "data").rename(machine.root / "moved")
    assert machine.server(data_dir="moved").status()["pid"] == pid


def test_a_server_that_stays_unhealthy_is_ended(machine, monkeypatch):
    server = machine.server()
    server.start()
    monkeypatch.setattr("helpers.hindsight.local.process.is_healthy", lambda port: False)
    assert server.status()["state"] == "running"
    machine.ahead += 241
    assert (server.status()["state"], processes_in(machine.root)) == ("crashed", [])


def test_a_server_whose_command_line_is_not_yet_readable_has_not_crashed(machine, monkeypatch):
    cmdline, unreadable = psutil.Process.cmdline, [[]]
    monkeypatch.setattr(
        psutil.Process, "cmdline", lambda process: unreadable.pop() if unreadable else cmdline(process)
    )

    assert machine.server().start()["state"] == "running"
    assert not unreadable


def test_a_running_server_of_the_first_release_moves_out_of_usr_across_volumes(
    bare, tiny_environment, monkeypatch
):
    old, rename = bare.root / "data", Path.rename
    shutil.copytree(tiny_environment, old / "environment", symlinks=True)
    for name in ("models/model.onnx", ".pg0/installation/18/postgres", ".pg0/instances/a/data/PG_VERSION"):
        (old / "home" / name).parent.mkdir(parents=True)
        (old / "home" / name).touch()
    pid = bare.server().start()["pid"]
    (bare.root / "usr").mkdir(mode=0o755)
    old.rename(bare.root / "usr/mine")

    def within_a_volume(source, target):
        if ("usr" in source.parts) != ("usr" in target.parts):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", within_a_volume)
    (server := bare.server(data_dir="usr/mine")).tidy()

    assert server.start()["pid"] != pid
    left = {path.name for path in (bare.root / "usr").rglob("*") if path.is_file()}
    assert left - {"server.lock"} == {"PG_VERSION", "server.json", "server.log"}
    assert Path(bare.health()["variables"]["HF_HOME"], "model.onnx").exists()


def database(server, content):
    shutil.rmtree(server.home.instances, ignore_errors=True)
    (data := server.home.instances / "a/data").mkdir(parents=True)
    for name in ("PG_VERSION", content):
        (data / name).write_text(content * 1000)
    return data


@pytest.mark.parametrize(
    ("comes", "keep", "stays"),
    [("archive", False, "old"), ("files", False, "old"), ("archive", True, "new"), ("", False, "new")],
)
def test_a_restore_replaces_the_database_whole_or_not_at_all(bare, comes, keep, stays):
    server, archive = bare.server(), bare.root / "database-a.tar.gz"
    backup.pack(server, database(server, "old").parent, archive, "nobody")
    data = database(server, "new")

    with backup.for_restore(server, keep=keep):
        if comes == "archive":
            shutil.copy(archive, server.home.path)
        elif comes:
            database(server, "old")

    assert {path.name for path in data.iterdir()} == {"PG_VERSION", stays}
    assert (server.home.replaced / "a/data/new").exists() == (stays == "old")
    assert not postgres.archives(server.home)


def test_a_restore_that_was_cut_short_leaves_the_database(bare):
    server, archive = bare.server(), bare.root / "data/database-a.tar.gz"
    backup.pack(server, database(server, "old").parent, archive, "nobody")
    data = database(server, "new")
    postgres.hold(server.home)
    archive.write_bytes(archive.read_bytes()[:-4])

    with pytest.raises(PlainError, match="cannot be unpacked"):
        server.tidy()
    assert (data / "new").exists()
