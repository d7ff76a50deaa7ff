"""Each way in, an update, and the way out, on the real host and through its own installer."""

import json
import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

from helpers.cli.install import NOT_SHIPPED, copy, shipped_parts
from helpers.core.release import ROOT, VERSION
from scripts.dist import build
from tests.harness import PLUGIN, eventually
from tests.scenarios.guards.support import FACT, NO_MEMORIZING, PREFERENCE, ask, notices, recalls
from tests.services.repository import Repo, need_git

INSTALLER = "/api/plugins/_plugin_installer/plugin_install"
NEWER = "99.0.0"
NEWER_EXTENSION = """
from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry

class Newer(Extension):
    def execute(self, **kwargs):
        entry.call("newer_area.newer_method")
        return entry.dispatch("newer_event", self.agent)
"""


def git(folder, *arguments):
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false")
    subprocess.run(["git", "-C", folder, *author, *arguments], check=True, capture_output=True)


def commit(repository):
    git(repository, "add", "--all")
    git(repository, "commit", "--message", "Release")


def publish(repository):
    need_git()
    repository.mkdir()
    for part in (*shipped_parts(), ROOT / ".gitignore", ROOT / "pyproject.toml"):
        copy(part, repository / part.name, NOT_SHIPPED)
    git(repository, "init")
    commit(repository)
    return repository.as_uri()


def publish_newer(repository):
    """Every module of the newer release says when it is loaded."""
    manifest = repository / "plugin.yaml"
    manifest.write_text(manifest.read_text().replace(VERSION, NEWER))
    for module in repository.glob("helpers/**/*.py"):
        if module.stat().st_size and module.name != "__init__.py":
            module.write_text(f'{module.read_text()}\nprint("Newer code: {module.stem}")\n')
    (repository / "extensions/python/message_loop_prompts_before/_02_newer.py").write_text(NEWER_EXTENSION)
    commit(repository)


def newer_code(host):
    return {line.split()[-1] for line in host.console().splitlines() if line.startswith("Newer code: ")}


def is_guarded(host):
    """With the embedder refusing, stock crashes the turn. The plugin finds the memory by keyword."""
    host.provider.fail("embedding", 401)
    turn = ask(host)
    host.provider.heal()
    return turn.clean and FACT in turn.prompt


def start_stock(host):
    host.start(plugin=False, memory=NO_MEMORIZING, bundled=["_plugin_installer"])
    host.seed(FACT)


def install_with_pip(source, root, site):
    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *offline]
    subprocess.run([*pip, "--target", site, source], check=True)
    command = [site / "bin/memory-hardening", "install", "--a0", root]
    subprocess.run(command, check=True, cwd=site.parent, env=os.environ | {"PYTHONPATH": str(site)})


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def uninstall(host):
    assert host.post("/api/plugins", {"action": "delete_plugin", "plugin_name": PLUGIN}).json()["ok"]
    assert not host.plugin_dir.exists()


def test_install_from_git_then_update_then_uninstall(real_host, tmp_path):
    host, repository = real_host, tmp_path / "repository"
    start_stock(host)
    installed = host.post(INSTALLER, {"action": "install_git", "git_url": publish(repository)}).json()
    assert installed["success"], installed
    assert is_guarded(host)
    host.configure({"breaker_cooldown_sec": 11})

    publish_newer(repository)
    updated = host.post(INSTALLER, {"action": "update_plugin", "plugin_name": PLUGIN}).json()
    assert updated.get("version") == NEWER, updated
    host.purge()

    assert is_guarded(host)
    host.seed(PREFERENCE)
    assert host.stats()["version"] == {"running": VERSION, "installed": NEWER}
    assert len([notice for notice in notices(host) if "Restart Agent Zero" in notice]) == 1
    assert "Restart Agent Zero" in host.post("dashboard", {"action": "overview"}).json()["error"]
    assert host.get("metrics").status_code in (200, 503)
    assert newer_code(host) == {"entry", "post_only"}

    host.restart()
    assert "plugin" in newer_code(host)
    assert host.stats()["version"]["running"] == NEWER
    assert eventually(lambda: host.stats()["status"]["problems"] == [])
    assert host.stats()["config"]["breaker_cooldown_sec"] == 11
    assert host.post("dashboard", {"action": "overview"}).json()["ok"]
    host.seed("The last write before leaving.")

    uninstall(host)
    assert host.texts() == ["The last write before leaving.", FACT, PREFERENCE]
    assert recalls(host)


def test_the_zip_and_then_the_wheel_over_the_older_plugins_settings(real_host, tmp_path):
    host = real_host
    wheel, plugin_zip = build(tmp_path)
    start_stock(host)

    upload = {"data": {"action": "install_zip"}, "files": {"plugin_file": ("a.zip", plugin_zip.read_bytes())}}
    installed = host.client(csrf=True).http.post(INSTALLER, **upload).json()
    assert installed["success"], installed
    assert is_guarded(host)

    # Files that change behind the host's back, as by `git pull`, are noticed too.
    host.write(host.plugin_dir / "plugin.yaml", f"name: {PLUGIN}\nversion: {NEWER}\n")
    eventually(lambda: any(f"{NEWER} is installed" in notice for notice in notices(host)))
    uninstall(host)

    host.kill()
    older = ROOT / "tests/fixtures/config-0.7.json"
    host.plugin_dir.mkdir()
    shutil.copy(older, host.config_path())
    install_with_pip(wheel, host.root, tmp_path / "site")
    files = {f"{PLUGIN}/{name}" for name in files_in(host.plugin_dir)}
    with ZipFile(plugin_zip) as packed:
        assert files == {*packed.namelist(), f"{PLUGIN}/config.json"}

    host.boot()
    assert host.stats()["config"]["watchdog_hard_cap_sec"] == 120
    assert not [notice for notice in notices(host) if "must be" in notice]
    assert is_guarded(host)
    assert json.loads(host.config_path().read_bytes()) == json.loads(older.read_bytes())


def test_a_plain_clone_guards_and_stays_clean_for_a_pull(real_host, tmp_path):
    host = real_host
    host.prepare(plugin=False, memory=NO_MEMORIZING)
    git(tmp_path, "clone", publish(tmp_path / "repository"), host.plugin_dir)

    host.boot()
    host.seed(FACT)
    host.configure({"breaker_cooldown_sec": 11})

    assert is_guarded(host)
    assert Repo(host.plugin_dir).git("status", "--porcelain") == ""


def test_pip_from_a_git_url_installs_every_shipped_file(tmp_path):
    repository, root = tmp_path / "repository", tmp_path / "a0"
    (root / "usr/memory").mkdir(parents=True)

    install_with_pip(f"git+{publish(repository)}", root, tmp_path / "site")

    shipped = set(Repo(repository).git("ls-files").splitlines()) - {".gitignore", "pyproject.toml"}
    assert files_in(root / "usr/plugins" / PLUGIN) == shipped
