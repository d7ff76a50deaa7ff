import pytest

from helpers.core.text import well_formed

HIGH, LOW = "\ud83d", "\ude86"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plain", "plain"),
        ("\ufeffZürich 🚆", "\ufeffZürich 🚆"),
        (f"a{HIGH}{LOW}b", "a🚆b"),
        (f"a{HIGH}b{LOW}c{HIGH}", "a\ufffdb\ufffdc\ufffd"),
        (f"{LOW}{HIGH}{HIGH}{LOW}", "\ufffd\ufffd🚆"),
    ],
    ids=ascii,
)
def test_pairs_are_joined_and_lone_surrogates_replaced(text, expected):
    assert well_formed(text) == expected
