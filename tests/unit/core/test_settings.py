import pytest
import yaml
from hypothesis import given
from hypothesis import settings as budget
from hypothesis import strategies as st

from helpers.core.declaration import Setting
from helpers.core.features import FEATURES, SETTINGS
from helpers.core.settings import resolve
from scripts.generate import GENERATED, ROOT

JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3),
    max_leaves=4,
)


@pytest.mark.parametrize(
    ("key", "saved", "effective"),
    [
        ("recall_deadline_sec", "2.5", 2.5),
        ("recall_deadline_sec", " 7 ", 7),
        ("recall_deadline_sec", None, 5),
        ("recall_deadline_sec", "", 5),
        ("rate_limiter_burst", "8", 8),
        ("rate_limiter_burst", 8.0, 8),
        ("rate_limiter_burst", "8.0", 8),
        ("breaker_enabled", "False", False),
        ("breaker_enabled", 0, False),
        ("history_clamp_max_chars_override", "9000", 9000),
        ("history_clamp_max_chars_override", "", None),
    ],
)
def test_values_as_the_settings_page_saves_them(key, saved, effective):
    settings, complaints = resolve({key: saved})
    assert (getattr(settings, key), complaints) == (effective, [])


@pytest.mark.parametrize("bad", ["soon", -1, 10**400, "2,5", "nan", True, [5]])
def test_an_invalid_value_falls_back_alone_and_is_named(bad):
    settings, [complaint] = resolve({"recall_deadline_sec": bad, "rate_limiter_burst": 9})
    assert (settings.recall_deadline_sec, settings.rate_limiter_burst) == (5, 9)
    assert complaint.startswith(
        f"recall_deadline_sec is {repr(bad)[:60]} but must be a number from 0.05 to 3,600"
    )


def test_a_password_inside_a_value_is_not_shown():
    settings, _ = resolve({"hindsight_base_url": "http://bob:hunter2pass@memory.test"})
    assert settings.public()["hindsight_base_url"] == "http://[redacted]@memory.test"


def test_retired_keys_are_ignored():
    assert resolve({"adaptive_interval_enabled": True, "dashboard_refresh_sec": "x"}) == resolve({})


def test_lists_and_mappings_can_be_typed_as_text():
    tags, banks = Setting("tags", [], "", kind=list[str]), Setting("banks", {}, "", kind=dict[str, str])
    assert tags.parse("a, b,") == tags.parse('["a", "b"]') == ["a", "b"]
    assert (banks.parse('{"a": "b"}'), banks.parse("")) == ({"a": "b"}, {})


@budget(derandomize=True, max_examples=200, deadline=None)
@given(st.dictionaries(st.sampled_from(sorted(SETTINGS)), JSON, max_size=5))
def test_whatever_is_saved_every_effective_value_is_valid(saved):
    settings, _ = resolve(saved)
    assert resolve(vars(settings)) == (settings, [])


def test_each_key_is_declared_once():
    assert sum(len(feature.all_settings) for feature in FEATURES) == len(SETTINGS)


def test_default_config_holds_the_declared_defaults():
    assert yaml.safe_load((ROOT / "default_config.yaml").read_text()) == vars(resolve({})[0])


@pytest.mark.parametrize("name", GENERATED)
def test_generated_files_are_current(name):
    assert (ROOT / name).read_text(encoding="utf-8") == GENERATED[name](), "run `make generate`"
