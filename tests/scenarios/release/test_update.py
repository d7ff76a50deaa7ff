"""An update from 1.0.0: these entry files call that release's running plugin until the restart."""

import io
import re
import shutil
import subprocess
import tarfile

import pytest

from helpers.cli.install import shipped_parts
from helpers.core.release import ROOT, VERSION
from tests.harness import eventually, tool
from tests.scenarios.guards.support import (
    FACT,
    NO_BREAKERS,
    NO_MEMORIZING,
    PATIENT,
    PREFERENCE,
    UNTHROTTLED,
    ask,
    notices,
)
from tests.scenarios.ops.support import TOKEN_SET, give_library, scrape
from tests.services.repository import need_git

RELEASE = "a683724"
DOOMED = "The old mirror is in Bergen."


def remove_code(host):
    for part in shipped_parts():
        if part.is_dir():
            shutil.rmtree(host.plugin_dir / part.name, ignore_errors=True)


def is_guarded(host):
    """With the embedder refusing, stock crashes the turn. The plugin finds the memory by keyword."""
    host.provider.fail("embedding", 401)
    turn = ask(host)
    host.provider.heal()
    return turn.clean and FACT in turn.prompt


@pytest.fixture
def updated(host):
    need_git()
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this checkout lacks the commit {RELEASE} of release 1.0.0")
    host.prepare(settings=PATIENT | UNTHROTTLED | NO_BREAKERS, memory=NO_MEMORIZING, env=TOKEN_SET)
    remove_code(host)
    names = {part.name for part in shipped_parts()}
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        shipped = [member for member in files if member.name.partition("/")[0] in names]
        files.extractall(host.plugin_dir, shipped, filter="data")
    give_library(host)
    host.boot().seed(FACT)
    assert host.stats()["version"] == {"running": "1.0.0", "installed": "1.0.0"}

    host.update()

    eventually(lambda: host.stats()["version"] == {"running": "1.0.0", "installed": VERSION})
    return host


def loaded_modules():
    import sys

    ours = "usr.plugins.memory_hardening.helpers."
    return sorted(name.removeprefix(ours) for name in sys.modules.copy() if name.startswith(ours))


def cooldown_of_a_profile():
    from helpers import plugins

    return plugins.get_plugin_config("memory_hardening", agent_profile="agent0")["breaker_cooldown_sec"]


def test_the_old_plugin_serves_the_new_entry_files_until_the_restart(updated):
    host = updated
    [doomed] = host.seed(DOOMED)

    turn = host.chat().say(
        "Tidy up.",
        tool("memory_save", text=PREFERENCE),
        tool("memory_delete", ids=doomed),
        tool("memory_load", query=PREFERENCE),
    )

    assert turn.clean and f"Content: {PREFERENCE}" in turn.prompt
    assert is_guarded(host)
    assert scrape(host)["writes_total", "native", "stored"] >= 3
    host.toggle(False)
    eventually(lambda: host.stats()["status"]["state"] == "off")
    assert FACT in ask(host).prompt
    host.toggle(True)
    host.configure({"breaker_cooldown_sec": 11})
    assert is_guarded(host)
    assert any("Restart Agent Zero" in notice for notice in notices(host))
    assert "Restart Agent Zero" in host.post("dashboard", {"action": "overview"}).json()["error"]
    stats = host.stats()
    assert (stats["version"]["running"], stats["telemetry"]["counters"]["internal_errors"]) == ("1.0.0", 0)
    assert host.call(loaded_modules) == ["host", "host.entry", "host.post_only"]
    assert host.call(cooldown_of_a_profile) == 11, "without `settings_of`, the hook gives the nearest file"
    assert "could not run" not in host.console()
    names = names_that_entry_files_call()
    for name in {*host.call(missing_from_plugin, list(names))} - {"dashboard.settings_of"}:
        (route,) = names[name]
        assert route.parent.name == "api", name
        assert "Restart Agent Zero" in host.post(route.stem, {}).json()["error"], "never reached"

    stats = host.restart().stats()

    assert (stats["version"]["running"], stats["status"]["problems"]) == (VERSION, [])
    assert stats["config"]["breaker_cooldown_sec"] == 11
    assert host.texts() == [FACT, PREFERENCE]
    assert is_guarded(host)
    assert host.post("dashboard", {"action": "overview"}).json()["ok"]
    assert host.call(missing_from_plugin, list(names)) == []


def test_uninstalling_before_the_restart_leaves_every_memory_to_stock(updated):
    host = updated
    host.seed(PREFERENCE)

    host.uninstall()

    assert "could not run uninstall" not in host.console()
    assert host.texts() == [FACT, PREFERENCE]
    assert host.restart().texts() == [FACT, PREFERENCE]
    assert FACT in ask(host).prompt


def missing_from_plugin(names):
    from usr.plugins.memory_hardening.helpers.host import entry

    def is_there(name):
        found = entry.plugin()
        for part in name.split("."):
            found = getattr(found, part, None)
        return callable(found)

    return [name for name in names if not is_there(name)]


def names_that_entry_files_call():
    """Each with its files. `entry.call` swallows a missing name, so no turn would show one."""
    folders = ("api", "extensions", "prompts", "tools")
    files = [ROOT / "hooks.py", *(file for folder in folders for file in (ROOT / folder).rglob("*.py"))]
    called = r'(?:entry\.call\("|entry\.plugin\(\)\.|(?<![\w.])plugin\.)([\w.]+)["(]'
    names = {name for file in files for name in re.findall(called, file.read_text())}
    assert {"begin_turn", "mends.scan_for_secrets", "metrics.install_with_plugin"} <= names
    return {name: [file for file in files if name in file.read_text()] for name in names}
