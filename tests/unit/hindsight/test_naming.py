"""Bank ids, keys and imported settings."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.core.settings import resolve
from helpers.hindsight.api.client import path_part
from helpers.hindsight.banks import bank_id, named_target
from helpers.hindsight.older_settings import translate
from helpers.hindsight.workspace import Workspace


def settings_of(**saved):
    return resolve({f"hindsight_{key}": value for key, value in saved.items()})[0]


@pytest.mark.parametrize(
    ("scope", "project", "bank"),
    [
        ("project", "Clay Studio", "a0:project:clay-studio-40a9723a"),
        ("project", "a/b 50% Печь", "a0:project:a-b-50-печь-1640480a"),
        ("project", "", "a0:agent:developer-88fa0d75"),
        ("agent", "Clay Studio", "a0:agent:developer-88fa0d75"),
        ("explicit", "Clay Studio", "team"),
    ],
)
def test_bank_ids_never_change(scope, project, bank):
    workspace = Workspace(settings_of(bank_scope=scope, bank_id="team"), project, "developer")

    assert named_target(workspace).bank == bank


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(max_size=300))
def test_any_name_gives_a_usable_id_of_its_own(name):
    assert path_part(bank_id("a0", "project", name))
    assert bank_id("a0", "project", name) != bank_id("a0", "project", f"{name}!")


def test_a_name_is_the_same_however_the_file_system_composes_it():
    assert bank_id("a0", "project", "caf\u00e9") == bank_id("a0", "project", "cafe\u0301")


@pytest.mark.parametrize(
    ("setting", "variable", "secret", "key"),
    [("a", "b", "c", "a"), (" ", "b\n", "c", "b"), ("", "", "c", "c"), ("", "", "", "")],
)
def test_the_key_comes_from_the_first_source_that_has_one(setting, variable, secret, key):
    workspace = Workspace(
        settings_of(api_key=setting), secrets={"HINDSIGHT_API_KEY": secret}, key_variable=variable
    )

    assert workspace.server.key == key


def test_older_settings_are_translated_and_the_rest_is_named():
    theirs = {
        "base_url": "http://memory:8888",
        "retain_every_turns": "3",
        "retain_tags": "team, clay",
        "recall_timeout_seconds": 9,
        "recall_mode": "eager",
        "reflect_enabled": "false",
        "recall_min_score": None,
        "retain_recent_history_chars": 4000,
    }

    result = translate(theirs)

    assert result.values == {
        "hindsight_base_url": "http://memory:8888",
        "hindsight_retain_every_turns": 3,
        "hindsight_retain_tags": ["team", "clay"],
        "hindsight_recall_http_timeout_seconds": 9.0,
        "hindsight_disabled_tools": ["hindsight_reflect"],
    }
    assert sorted(result.skipped) == ["recall_mode", "retain_recent_history_chars"]


def test_a_current_key_wins_over_its_older_name():
    theirs = {"recall_http_timeout_seconds": 20, "recall_timeout_seconds": 9}

    assert translate(theirs).values == {"hindsight_recall_http_timeout_seconds": 20.0}
