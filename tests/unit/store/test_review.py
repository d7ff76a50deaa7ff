import numpy as np
import pytest

from benchmarks.recall_data import tickets
from helpers.store.browsing import earlier, review
from helpers.store.browsing.likeness import Likeness, Reading, compare
from helpers.store.errors import StoreError
from helpers.store.pins import Pin, with_pin
from tests.unit.store.world import OLD, facts, texts

OSLO, DUBLIN = "Staging is in Oslo.", "Staging is in Dublin."


@pytest.mark.parametrize(
    ("one", "other", "cosine", "expected"),  # The cosines are all-MiniLM-L6-v2's.
    [
        (OSLO, DUBLIN, 0.72, Likeness.DETAIL),
        ("Staging is in Oslo", "We moved staging to Dublin", 0.61, Likeness.DETAIL),
        ("User works at Google.", "User works at Siemens now.", 0.48, Likeness.DETAIL),
        ("Backups are enabled.", "Backups are disabled.", 0.93, Likeness.DETAIL),
        ("The user eats meat.", "The user does not eat meat.", 0.86, Likeness.NEGATED),
        ("User drinks coffee every morning.", "User no longer drinks coffee.", 0.72, Likeness.NEGATED),
        ("Der Nutzer isst Fleisch.", "Der Nutzer isst kein Fleisch.", 0.92, Likeness.NEGATED),
        ("User has 2 kids.", "User has three kids.", 0.93, Likeness.NUMBER),
        ("We deploy version 3.1.2.", "We deploy version 3.2.0.", 0.98, Likeness.NUMBER),
        ("The user is allergic to peanuts.", "User has a peanut allergy.", 0.89, Likeness.SIMILAR),
        (OSLO, "Production is in Oslo.", 0.79, None),
        ("The staging cache is in Oslo.", "The staging database is in Oslo.", 0.81, None),
        ("Ticket OPS-1234: login fails.", "Ticket OPS-1250: login fails.", 0.92, None),
        ("The user is allergic to peanuts.", "The user is allergic to cats.", 0.67, None),
    ],
)
def test_the_words_tell_a_conflict_from_a_repeat_and_from_another_fact(one, other, cosine, expected):
    one, other = Reading.of(one), Reading.of(other)
    assert compare(one, other, cosine) == compare(other, one, cosine) == expected


def alike(world, *group):
    world.embedders.aliases |= {(OLD, text): group[0] for text in group}


def proposed(store):
    return review.undecided(store, review.propose(store, lambda share: None))


def test_pairs_are_found_across_areas_and_blocks_and_a_series_is_none(world, monkeypatch):
    monkeypatch.setattr(review, "_COLUMNS", 100)
    monkeypatch.setattr(review, "_ROWS", 30)
    series = [*tickets("tune").memories[:150], *facts(150).values()]
    alike(world, OSLO, DUBLIN)
    alike(world, *series[:150])
    alike(world, *series[150:])
    store = world.open()
    world.put(store, {"oslo": OSLO, "tea": "Prefers tea."})
    world.put(store, {f"s{number}": text for number, text in enumerate(series)})
    world.put(store, {"dublin": DUBLIN, "tea2": "prefers  TEA", "tea3": "Prefers tea."}, area="fragments")
    world.put(store, {"file": OSLO}, knowledge_source=True)
    before, shares = store.history(), []

    found = review.propose(store, shares.append)

    assert [each.ids for each in found] == [("dublin", "oslo"), ("tea3", "tea2", "tea")]
    assert store.history() == before
    assert np.all(np.diff(shares) >= 0)


def test_keep_both_is_remembered_until_one_is_edited(world):
    alike(world, OSLO, DUBLIN, "Staging is in Riga.")
    store = world.open()
    world.put(store, {"a": OSLO, "b": DUBLIN})
    [proposal] = proposed(store)

    review.keep_all(store, proposal.key)
    assert proposed(world.open(world.image())) == []
    review.keep_all(store, proposal.key, is_kept=False)
    assert proposed(store) == [proposal]

    review.keep_all(store, proposal.key)
    world.put(store, {"b": "Staging is in Riga."}, edited_at="2030-01-01")
    assert len(proposed(store)) == 1


def test_keeping_one_is_undoable_and_never_deletes_the_last_or_a_pin(world):
    alike(world, OSLO, DUBLIN)
    store = world.open()
    world.put(store, {"a": OSLO, "b": DUBLIN})
    [proposal] = proposed(store)

    change = review.keep_one(store, proposal, "b")
    assert texts(store) == {"b": DUBLIN}
    assert earlier.search(store, "staging", 5)[0].removed[0].text == OSLO
    with pytest.raises(StoreError, match="changed since"):
        review.keep_one(store, proposal, "a")

    store.undo(change)
    store.commit([with_pin(store.all()["a"], Pin("user", ""))])
    with pytest.raises(StoreError, match="pinned"):
        review.keep_one(store, proposal, "b")
    assert texts(store) == {"a": OSLO, "b": DUBLIN}
