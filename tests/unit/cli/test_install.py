import json
import shlex
import subprocess
import sys
from zipfile import ZipFile

from helpers.core.release import ROOT
from scripts.dist import build

PLUGIN = "usr/plugins/memory_hardening"


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_an_update_keeps_the_users_files_and_drops_the_old_code(a0):
    config, toggle = a0.write(f"{PLUGIN}/config.json", '{"x": 1}'), a0.write(f"{PLUGIN}/.toggle-0", "")
    stale = a0.write(f"{PLUGIN}/extensions/python/job_loop/_10_older.py", "")
    token = a0.write(f"{PLUGIN}/monitoring/memory_hardening.token", "mine")
    before = a0.files()
    a0.json("install", "--dry-run")
    assert a0.files() == before

    assert a0.json("install")["kept"] == [".toggle-0", "config.json", "monitoring/memory_hardening.token"]

    assert (config.read_text(), toggle.exists(), stale.exists()) == ('{"x": 1}', True, False)
    assert token.read_text() == "mine"
    assert (a0.root / PLUGIN / "hooks.py").read_bytes() == (ROOT / "hooks.py").read_bytes()
    assert [path.name for path in (a0.root / "usr/plugins").iterdir()] == ["memory_hardening"]


def test_a_git_clone_is_left_to_git(a0):
    a0.write(f"{PLUGIN}/.git/HEAD", "")
    assert "git clone" in a0.json("install", code=1)["error"]
    assert files_in(a0.root / PLUGIN) == {".git/HEAD"}


def test_the_wheel_and_the_zip_hold_what_the_checkout_installs(a0, tmp_path):
    wheel, plugin_zip = build(tmp_path)
    a0.json("install")
    installed = {f"memory_hardening/{name}" for name in files_in(a0.root / PLUGIN)}

    with ZipFile(wheel) as one, ZipFile(plugin_zip) as other:
        assert (
            {name for name in one.namelist() if ".dist-info/" not in name}
            == set(other.namelist())
            == installed
        )
    needed = ("plugin.yaml", "LICENSE", "execute.py", "api/stats.py", "monitoring/alerts.yml")
    assert {f"memory_hardening/{name}" for name in needed} <= installed


def test_the_manuals_shortcut_shows_help_when_typed_bare(a0):
    a0.configure(metrics_enabled=False)
    a0.json("install")
    shortcut = (ROOT / "USER_MANUAL.md").read_text().split("```sh\n")[1].split("```")[0]
    shortcut = shortcut.replace("/opt/venv-a0/bin/python", shlex.quote(sys.executable))
    script = shortcut.replace("/a0/usr", "usr") + "memory-hardening\nmemory-hardening doctor --json"

    shown = subprocess.check_output(["bash", "-O", "expand_aliases", "-c", script], cwd=a0.root, text=True)

    assert shown.startswith("Usage:")
    assert json.loads(shown.splitlines()[-1])["findings"]
