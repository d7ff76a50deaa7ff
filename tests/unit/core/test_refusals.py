import json

import pytest

from helpers.core.features import SETTINGS
from helpers.core.layers import defaults
from helpers.core.refusals import refusals, unknown_keys
from helpers.core.settings import resolve
from tests.unit.core.test_layers import RELEASED


@pytest.mark.parametrize(
    ("key", "value", "words"),
    [
        (
            "hindsight_recall_types",
            "world, opinion",
            "'opinion' is not allowed. Must be a list of world, experience, observation.",
        ),
        ("hindsight_recall_tags", ["a", 2], "The entry 2 is of the wrong kind. Must be a list of texts."),
        ("hindsight_path_banks", '{"/a": ', "Invalid JSON"),
        ("hindsight_path_banks", {"/a": 1}, "The entry '/a' is of the wrong kind. Must be a JSON mapping"),
        ("hindsight_recall_budget", "huge", "Must be one of low, mid, high."),
        ("hindsight_local_port", 388611, "Must be a whole number from 1,024 to 65,535."),
        ("ledger_enabled", "maybe", "Must be true or false."),
        ("hindsight_base_url", "htp://x", "It starts with htp://"),
        ("hindsight_base_url", "htp:/x", "It starts with htp:/."),
        ("hindsight_base_url", "htp//x:8888", "It starts with htp//."),
        ("hindsight_base_url", "8888", "It names no host."),
        ("hindsight_base_url", "http://8888/api", "It names no host."),
        ("hindsight_base_url", "not an address", "It holds a space"),
        ("hindsight_base_url", "http://memory:388611", "Its port is not a number from 1 to 65,535."),
        ("hindsight_base_url", "memory:0", "Its port"),
        ("hindsight_base_url", "http://192.168.1.300", "Its host"),
        ("hindsight_base_url", "http:/memory", "It names no host."),
        ("hindsight_base_url", "", "It names no host."),
        ("hindsight_local_llm_base_url", "ftp://models", "Must be an http or https address"),
    ],
)
def test_a_refusal_gives_the_reason_and_what_is_allowed(key, value, words):
    assert words in refusals({key: value})[key]


@pytest.mark.parametrize(
    "address", ["memory:8888", " HTTPS://Memory.example/api/ ", "http://[::1]:8888", "http://my_hindsight"]
)
def test_a_usable_address_is_accepted(address):
    assert not refusals(defaults() | {"hindsight_base_url": address})


def test_every_setting_says_what_it_allows():
    assert refusals(dict.fromkeys(SETTINGS, (((),),))).keys() == SETTINGS.keys()


def test_a_bad_address_is_never_replaced_by_another_server():
    assert resolve({"hindsight_base_url": "htp://x"})[0].hindsight_base_url == "htp://x"


def test_a_mistyped_key_gets_the_nearest_real_one():
    assert unknown_keys({"ledger_enable": 1, "BASE_URL": 1, "colour": 1}) == {
        "ledger_enable": "ledger_enabled",
        "BASE_URL": "hindsight_base_url",
        "colour": None,
    }


@pytest.mark.parametrize("path", RELEASED)
def test_the_keys_of_earlier_releases_are_accepted(path):
    saved = json.loads(path.read_bytes())
    assert (unknown_keys(saved), refusals(saved)) == ({}, {})
