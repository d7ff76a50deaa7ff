import pytest

from helpers.core.address import hide_credentials


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("http://memory:8888/api/", "http://memory:8888/api/"),
        ("http://[::1]:8888", "http://[::1]:8888"),
        ("", ""),
        ("https://ada:secret@memory", "https://*@memory"),
        (" https://token@memory", " https://*@memory"),
        ("ada:secret@memory:8888", "*@memory:8888"),
        ("http://ada:a/b?c#d@e f@memory/api", "http://*@memory/api"),
        ("http://ada:secret@memory?key=abc", "http://*@memory?*"),
    ],
)
def test_only_the_login_and_the_query_of_an_address_are_hidden(typed, shown):
    settings = {"base_url": typed, "nested": {"DATABASE_URL": typed}, "mission": typed}

    assert hide_credentials(settings, "*") == settings | {
        "base_url": shown,
        "nested": {"DATABASE_URL": shown},
    }
