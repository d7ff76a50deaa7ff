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
DIABETES, HOME, DOG = "User has diabetes", "User lives in Oslo", "User's dog is Max"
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


def after_forgetting(folder, memory, message=""):
    listed(folder).note("default", [("key", memory)])
    listed(folder).hear("old", message, AT + 1)
    return listed(folder)


@pytest.mark.parametrize(
    ("fact", "message", "tells"),
    [
        (DIABETES, "Never mention my diabetes again.", False),
        (DIABETES, "Please don't remember that I have diabetes.", False),
        (DIABETES, "I have diabetes. Do not store that.", False),
        (DIABETES, "I don't have diabetes.", False),
        (DIABETES, "I was never diagnosed with diabetes.", False),
        (DIABETES, "My mother has diabetes.", False),
        (DIABETES, "I need an essay on diabetes.", False),
        (DIABETES, "Diabetes is on the rise.", False),
        (HOME, "Give me the weather in Oslo.", False),
        (HOME, "I live in Bergen. Oslo is too big.", False),
        (HOME, "My sister is a nurse and lives in Oslo.", False),
        (f"{HOME}, Norway", "The weather in Oslo, Norway is bad.", False),
        (DOG, "Thanks for dropping the note about Max.", False),
        ("User does not drink alcohol", "Never mention that I don't drink alcohol.", False),
        (DIABETES, "I have diabetes.", True),
        (DIABETES, "No, I was diagnosed with diabetes last year, so no sugar.", True),
        (DIABETES, "Find a dessert, I have diabetes. Can you remember that?", True),
        (HOME, "Forget the hotel. I live in Oslo with my wife.", True),
        (HOME, "My wife and I live in Oslo.", True),
        (DOG, "I have a dog. He is called Max.", True),
        ("User does not drink alcohol", "I never drink alcohol.", True),
        ("用户对花生过敏", "我对花生过敏。", True),
        (
            f"{PRINTER} Its toner is not in the cupboard.",
            f"{PRINTER} The toner is not in the cupboard.",
            True,
        ),
    ],
)
def test_a_mention_is_not_a_telling(tmp_path, fact, message, tells):
    assert covers(after_forgetting(tmp_path, fact, message), fact, message) != tells


@pytest.mark.parametrize(
    ("memory", "fact", "is_covered"),
    [
        (PEANUTS, "User's name is Al, lives in Oslo and is allergic to peanuts", True),
        (PEANUTS, "User does not smoke. User has a peanut allergy.", True),
        (DOG, "User's dog is Max, 6 years old, white and brown.", True),
        (HOME, "User lives in Oslo with a dog called Max and works for Acme in Oslo.", True),
        ("User keeps bees and goats", "User's name is Al, keeps bees and goats, and lives in Oslo", True),
        (PEANUTS, "User lives in Oslo and is not allergic to peanuts", False),
        (PEANUTS, "User's wife is allergic to peanuts", False),
        (HOME, "User lives in Dublin and works in Oslo", False),
        (HOME, "User's sister is a nurse and lives in Oslo", False),
        (OSLO, "Staging was in Oslo, but moved to Dublin.", False),
        ("User's name is Al and lives in Oslo", "User's name is Al and lives in Dublin", False),
    ],
)
def test_a_fact_that_was_merged_with_others_is_covered(tmp_path, memory, fact, is_covered):
    assert covers(after_forgetting(tmp_path, memory), fact, fact) == is_covered


@pytest.mark.parametrize("wife", ["User's wife Anna", "User's wife"])
def test_what_the_user_has_stated_since_passes_without_the_rest(tmp_path, wife):
    memory = f"{wife} is allergic to peanuts"
    forgotten = after_forgetting(tmp_path, memory, "I am allergic to peanuts.")
    assert not covers(forgotten, PEANUTS)
    assert covers(forgotten, memory) and covers(forgotten, PEANUTS, chat="other")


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
