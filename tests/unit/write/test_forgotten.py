import shutil

import pytest

from helpers.core.events import Problem
from helpers.core.release import ROOT
from helpers.write.forgotten import KEPT_SECONDS, Forgotten
from tests.unit.fakes import RecordedEvents

PRINTER = "The office printer is a Brother laser."
PEANUTS = "The user is allergic to peanuts."
TEA = "The user prefers green tea in the morning."
OSLO = "Staging is in Oslo."
AT = 1000.0


def listed(folder, now=AT, events=None):
    forgotten = Forgotten(folder / "forgotten.json", events or RecordedEvents(), lambda: now)
    forgotten.open()
    return forgotten


@pytest.fixture
def forgotten(tmp_path):
    listed(tmp_path).note("default", [(text[-6:], text) for text in (PRINTER, PEANUTS, TEA, OSLO)])
    return listed(tmp_path)


def covers(forgotten, fact, said="Hello.", store="default", chat="old", began=0):
    return forgotten.covers(fact, store, chat, began, f"{PRINTER} {PEANUTS} {TEA} {OSLO} {said}")


@pytest.mark.parametrize(
    "fact",
    [
        PRINTER,
        "User's office printer is a Brother laser printer",
        "The user's office has a Brother laser device.",
        "User asked to forget that the office printer is a Brother laser.",
        "User has a peanut allergy.",
        "The user likes to drink green tea in the mornings.",
        "The staging environment is hosted in Oslo.",
    ],
)
def test_a_repetition_is_covered_in_other_words_too(forgotten, fact):
    assert covers(forgotten, fact, "Please forget that.")


@pytest.mark.parametrize(
    ("fact", "said"),
    [
        ("The office printer is a Canon laser.", "Wir haben jetzt einen anderen."),
        ("The office scanner is a Brother laser.", "So is the scanner."),
        ("The user prefers black tea in the morning.", "Make it black."),
        ("The user is not allergic to peanuts.", "The test was wrong."),
        ("The user is allergic to shellfish.", "Meeresfrüchte."),
        ("Staging moved from Oslo to Dublin.", "We moved it to Dublin."),
        ("Production is in Oslo.", "So is production."),
    ],
)
def test_a_correction_or_a_neighbour_is_not(forgotten, fact, said):
    assert not covers(forgotten, fact, said)


def test_another_store_and_a_later_chat_are_free(forgotten):
    assert not covers(forgotten, PRINTER, store="projects/shop")
    assert not covers(forgotten, PRINTER, began=AT + 1)


@pytest.mark.parametrize(
    ("message", "fact", "tells"),
    [
        ("We do have a Brother laser here.", PRINTER, True),
        ("Don't forget that I'm allergic to peanuts!", PEANUTS, True),
        ("Is the office printer a Brother laser?", PRINTER, False),
        ("Order toner for the office printer.", PRINTER, False),
        ("I said, forget that the office printer is a Brother laser.", PRINTER, False),
    ],
)
def test_the_user_can_tell_it_again_in_the_same_chat(forgotten, tmp_path, message, fact, tells):
    forgotten.hear("old", fact, AT - 1)
    forgotten.hear("old", message, AT + 1)
    assert covers(listed(tmp_path), fact) != tells
    assert covers(listed(tmp_path), fact, chat="other")


def test_the_file_holds_no_word_and_entries_expire(forgotten, tmp_path):
    assert "brother" not in (tmp_path / "forgotten.json").read_text().lower()
    listed(tmp_path, AT + KEPT_SECONDS + 1).note("default", [("new", TEA)])
    assert covers(listed(tmp_path), TEA) and not covers(listed(tmp_path), PRINTER)


def test_a_damaged_file_is_reported_and_an_unwritable_one_works_from_ram(tmp_path):
    (tmp_path / "forgotten.json").write_text("{")
    (tmp_path / "forgotten.tmp").mkdir()
    forgotten = listed(tmp_path, events=(events := RecordedEvents()))
    forgotten.note("default", [("key", PRINTER)])
    assert covers(forgotten, PRINTER) and len(events.of(Problem)) == 2


def test_the_released_sample_still_covers_its_fact(tmp_path):
    shutil.copy(ROOT / "tests/fixtures/1.1.0/usr/memory_hardening/forgotten.json", tmp_path)
    assert covers(listed(tmp_path), PRINTER) and not covers(listed(tmp_path), PRINTER, chat="retold")
