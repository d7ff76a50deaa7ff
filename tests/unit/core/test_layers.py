import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.core import layers
from helpers.core.settings import resolve
from helpers.hindsight.workspace import Workspace

FIXTURES = Path(__file__).parents[2] / "fixtures"
RELEASED = [FIXTURES / "config-0.7.json", FIXTURES / "1.0.0/usr/plugins/memory_hardening/config.json"]
CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "hindsight_enabled": st.sampled_from([True, False, "true"]),
        "recall_deadline_sec": st.sampled_from([5, "5", 9, None, "soon"]),
        "history_clamp_max_chars_override": st.sampled_from([None, 900]),
        "hindsight_recall_tags": st.sampled_from([[], ["a"], "a"]),
    },
)


def test_the_nearest_scope_comes_first():
    assert layers.nearest_first("shop", "dev") == [("shop", "dev"), ("shop", ""), ("", "dev"), ("", "")]
    assert layers.nearest_first("", "dev") == [("", "dev"), ("", "")]


@pytest.mark.parametrize("path", RELEASED)
def test_a_file_of_an_earlier_release_inherits_nothing_not_even_keys_added_since(path):
    saved, overall = json.loads(path.read_bytes()), {"hindsight_enabled": True, "reranker_enabled": True}

    assert resolve(layers.merged([saved, overall])) == resolve(saved)
    assert layers.merged([{"observe_only": True}, saved, overall]) == saved | {"observe_only": True}


@settings(derandomize=True, max_examples=50, deadline=None)
@given(own=CHANGES, above=CHANGES)
def test_thinning_changes_no_value_and_keeps_only_what_differs(own, above):
    full = layers.defaults() | own

    thin = layers.thinned(full, above, keep=())

    assert resolve(layers.merged([thin, above]))[0] == resolve(full)[0]
    assert thin.keys() <= own.keys() | above.keys()


def test_a_thinned_file_never_passes_for_a_full_one():
    assert not layers.is_full(layers.thinned(layers.defaults(), {}, keep=layers.defaults()))


def test_a_file_that_cannot_be_read_inherits_no_server(tmp_path):
    (torn := tmp_path / "config.json").write_text('{"hindsight_enabled": fal')

    assert not layers.merged([layers.read_or_defaults(torn), {"hindsight_enabled": True}])[
        "hindsight_enabled"
    ]


def test_the_sample_of_a_thin_file_inherits_and_names_its_key():
    saved = layers.read_file(FIXTURES / "1.1.0/project-config.json")

    values = resolve(layers.merged([saved, {"hindsight_enabled": True, "recall_deadline_sec": 9}]))[0]

    assert (values.hindsight_enabled, values.recall_deadline_sec) == (True, 2)
    secrets = {"HINDSIGHT_API_KEY": "another", "HINDSIGHT_API_KEY_PROJECT_1": "its-own"}
    assert Workspace(values, secrets=secrets, key_variable="a-third").server.key == "its-own"
    assert Workspace(values, key_variable="a-third").server.key == "", "no other key takes its place"
