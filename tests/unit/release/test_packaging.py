"""What Agent Zero's validator and community index ask for, and what an update relies on."""

import ast
import json
import tomllib

import yaml

from helpers.core.features import SETTINGS
from helpers.core.release import ROOT, VERSION
from helpers.core.settings import resolve

OURS = "usr.plugins.memory_hardening.helpers.host"
IN_A_TURN = [*ROOT.glob("extensions/python/**/*.py"), *ROOT.glob("prompts/*.py"), *ROOT.glob("tools/*.py")]
ENTRY_FILES = [*IN_A_TURN, *ROOT.glob("api/*.py"), ROOT / "hooks.py"]


def imports(path):
    """Each imported name in full. A relative one starts with its dots."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            module = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (module + alias.name for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_the_manifest_passes_the_validators_rules_and_names_the_wheels_version():
    manifest = yaml.safe_load((ROOT / "plugin.yaml").read_bytes())
    switches = {"per_project_config", "per_agent_config"}

    assert manifest.keys() == {"name", "title", "description", "version", "settings_sections", *switches}
    assert (manifest["name"], manifest["settings_sections"]) == ("memory_hardening", ["agent"])
    assert all(manifest[switch] is True for switch in switches)
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == VERSION


def test_the_index_entry_is_within_the_indexs_limits():
    text = (ROOT / "index.yaml").read_text()
    entry = yaml.safe_load(text)

    assert {"title", "description", "github"} <= entry.keys()
    assert entry.keys() <= {"title", "description", "github", "tags", "screenshots"}
    assert len(text) <= 2000 and len(entry["title"]) <= 50 and len(entry["description"]) <= 500
    assert len(entry["tags"]) <= 5


def test_entry_files_load_no_code_of_a_newer_release_into_a_running_older_one():
    for file in ENTRY_FILES:
        ours = {name for name in imports(file) if name.startswith("usr.")}
        assert ours <= {f"{OURS}.entry", f"{OURS}.post_only.PostOnly"}, file
    assert [name for name in imports(ROOT / "helpers/host/post_only.py") if name[0] == "."] == [".entry"]
    assert not [file for file in IN_A_TURN if "entry.plugin(" in file.read_text()]


def test_every_value_in_a_config_of_the_older_plugin_applies():
    saved = json.loads((ROOT / "tests/fixtures/config-0.7.json").read_bytes())
    retired = {"adaptive_interval_enabled", "dashboard_refresh_sec", "dashboard_max_points"}
    typed = {
        "watchdog_hard_cap_sec": 120,
        "breaker_failure_threshold": 4,
        "embedding_swap_consensus_min": 0.7,
    }

    settings, complaints = resolve(saved)

    assert (complaints, saved.keys() - SETTINGS.keys()) == ([], retired)
    expected = {key: value for key, value in (saved | typed).items() if key not in retired}
    assert {key: getattr(settings, key) for key in expected} == expected
