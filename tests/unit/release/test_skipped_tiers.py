import subprocess
import sys

import pytest

from helpers.core.release import ROOT
from tests.harness import real_installation
from tests.services.repository import need_git


def test_a_run_on_a_bare_machine_names_each_tier_and_how_to_turn_it_on(tmp_path):
    absent = dict.fromkeys(("A0_ROOT", "HF_HOME", "HINDSIGHT_VENV", "PROMETHEUS_DIR", "PATH"), str(tmp_path))
    (tmp_path / "test_tiers.py").write_text(
        "from tests.browser.conftest import browser\n"
        "from tests.conftest import *\n"
        "from tests.services.fixtures import hindsight_url\n"
        "from tests.services.repository import Repo\n"
        "from tests.services.test_prometheus import installed\n"
        "class TestTiers:\n"
        "    @pytest.fixture\n"
        "    def installed(self): pass\n"
        "    def test_host(self, real_host): pass\n"
        "    def test_model(self, local_model): pass\n"
        "    def test_hindsight(self, hindsight_url): pass\n"
        "    def test_browser(self, browser): pass\n"
        "    def test_git(self, tmp_path): Repo(tmp_path)\n"
        "    def test_other(self): pytest.skip('not on Tuesdays')\n"
        "def test_prometheus(): pass\n"
    )
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", "-p", "no:cacheprovider"]

    run = subprocess.run([*command, tmp_path], cwd=ROOT, env=absent, capture_output=True, text=True)

    assert run.returncode == 0, run.stdout + run.stderr
    lines = {line[:12].strip(): line[12:].strip() for line in run.stdout.splitlines() if "1 skipped" in line}
    assert lines.keys() == {"Real host", "Local model", "Hindsight", "Chromium", "Prometheus", "Git", "Other"}
    assert lines["Chromium"] == "1 skipped. To turn on: make browser"
    assert lines["Other"] == "1 skipped: not on Tuesdays"


def test_without_git_the_real_host_is_absent(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))

    assert real_installation().absence


def test_in_ci_a_missing_git_fails(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CI", "true")

    with pytest.raises((pytest.fail.Exception, pytest.skip.Exception)) as refusal:
        need_git()

    assert refusal.type is pytest.fail.Exception
