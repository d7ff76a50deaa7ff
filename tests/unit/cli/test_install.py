import os
import shutil
import subprocess
import sys

from helpers.cli.install import SOURCE

PLUGIN = "usr/plugins/memory_hardening"


def files_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_an_update_keeps_the_users_files_and_drops_the_old_code(a0):
    config, toggle = a0.write(f"{PLUGIN}/config.json", '{"x": 1}'), a0.write(f"{PLUGIN}/.toggle-0", "")
    stale = a0.write(f"{PLUGIN}/extensions/python/job_loop/_10_older.py", "")
    before = a0.files()
    a0.json("install", "--dry-run")
    assert a0.files() == before

    assert a0.json("install")["kept"] == [".toggle-0", "config.json"]

    assert (config.read_text(), toggle.exists(), stale.exists()) == ('{"x": 1}', True, False)
    assert (a0.root / PLUGIN / "hooks.py").read_bytes() == (SOURCE / "hooks.py").read_bytes()
    assert [path.name for path in (a0.root / "usr/plugins").iterdir()] == ["memory_hardening"]


def test_a_git_clone_is_left_to_git(a0):
    a0.write(f"{PLUGIN}/.git/HEAD", "")
    assert "git clone" in a0.json("install", code=1)["error"]
    assert files_in(a0.root / PLUGIN) == {".git/HEAD"}


def test_the_wheel_installs_the_same_plugin_as_the_checkout(a0, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(SOURCE, source, ignore=shutil.ignore_patterns(".*", "build", "dist", "tests"))
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--no-compile", "--quiet", "--target", site, source], check=True)
    a0.json("install")
    from_checkout = files_in(a0.root / PLUGIN)
    shutil.rmtree(a0.root / PLUGIN)

    command = [site / "bin/memory-hardening", "install", "--a0", a0.root]
    subprocess.run(command, check=True, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(site)})

    assert files_in(a0.root / PLUGIN) == from_checkout
    assert {"plugin.yaml", "execute.py", "api/stats.py", "monitoring/alerts.yml"} <= from_checkout
