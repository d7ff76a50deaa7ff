"""Ranking by vectors and words, and selection by evidence and budget."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.core.events import Problem
from helpers.core.outcomes import Outcome, Unavailable
from helpers.recall import pipeline
from helpers.recall.data import Message, Query, Recall, Section
from helpers.steps import run
from helpers.store import passages
from helpers.store.calibration import PROBES
from helpers.store.words import terms
from tests.harness.vectors import embed
from tests.unit.native_stores import DIMENSION
from tests.unit.recall.test_pipeline import OSLO, PLANTS, QUESTION, REPLICA, SECTIONS, Chat, kept

TICKETS = [f"Ticket OPS-{number}: the billing service times out." for number in range(4400, 4500)]
NOTES = [f"The staging database needs chore {word}." for word in "abcdefghijklmnopqrstuvwxyz"]
FILLER = "".join(f"Paragraph {number} of the handbook is about parking. " for number in range(40))


def recall(rig, text=QUESTION, *off, previous="", saved=None, steps=pipeline.RECALL, **fields):
    asked = replace(Recall(SECTIONS, 0.7, Message(text, text, previous), Chat()), **fields)
    return asyncio.run(run(steps, asked, rig.ports(*off, recall_deadline_sec=600, **saved or {})))


def load(rig, text, threshold=0.7, limit=10):
    asked = Recall((Section("", "", limit, limit),), threshold, queries=(Query(text),))
    return kept(asyncio.run(pipeline.load(asked, rig.ports(recall_deadline_sec=600))))


def dropped_by(found, text):
    return next(each.dropped_by for each in found.candidates if each.record.text == text)


def embed_with(rig, change):
    rig.embedder._vectors = lambda texts: [change(text) for text in texts]


@pytest.mark.parametrize(
    ("asked", "fact"),
    [
        ("What is ticket OPS-4417 about?", TICKETS[17]),
        ("Is 10.0.0.4 up?", "The NAS is at 10.0.0.4."),
        ("Look in /srv/app/logs", "Logs go to /srv/app/logs."),
        ("Mail al@example.org", "Al reads al@example.org daily."),
    ],
)
def test_an_identifier_wins_whatever_the_vectors_say(ledger, asked, fact):
    embed_with(
        ledger, lambda text: embed("".join(filter(lambda letter: not letter.isdigit(), text)), DIMENSION)
    )
    near_misses = [
        "The printer is at 10.0.0.41.",
        "Logs of /srv/app go elsewhere.",
        "Ticket OPS-44170 is new.",
    ]
    ledger.seed(*dict.fromkeys([fact, *TICKETS, *near_misses]))

    found = recall(ledger, asked)

    assert [each.record.text for each in found.kept() if each.is_named and each.by_keyword] == [fact]
    assert len(kept(found)) <= 3
    assert load(ledger, asked)[0] == fact


@pytest.mark.parametrize(
    "fact", ["备份服务器位于上海机房。", "Сервер сборки стоит в Казани.", "رقم غرفة أحمد هو"]
)
def test_words_count_in_any_script(ledger, fact):
    ledger.seed(fact, OSLO, PLANTS)
    [found] = recall(ledger, fact[:8] if " " not in fact else " ".join(fact.split()[:2])).kept()
    assert found.record.text == fact and found.keyword_score > 0.5


def test_a_possessive_matches_nothing(ledger):
    ledger.seed("User's name is Al.", "Bo's cat's bowl is red.")
    found = recall(ledger, "What's my name?")
    assert kept(found) == ["User's name is Al."] and terms("Al’s") == ["al"]
    assert [each.keyword_score for each in found.candidates if "cat" in each.text] == [None]


@pytest.mark.parametrize("shared", [0, 3], ids=["spread out", "all alike, as E5"])
def test_selection_fits_the_model(ledger, shared):
    embed_with(ledger, lambda text: (np.array(embed(text, DIMENSION)) + shared / DIMENSION**0.5).tolist())
    ledger.seed(OSLO, PLANTS, *TICKETS[:10])

    assert kept(recall(ledger)) == [OSLO]
    greeted = recall(ledger, "Thanks so much!")
    assert not greeted.blocks and dropped_by(greeted, OSLO) == "no_need"


def test_a_follow_up_is_read_with_the_message_before_it(ledger):
    ledger.seed(OSLO, PLANTS)
    assert kept(recall(ledger, "How often is that?", previous="The office plants need water.")) == [PLANTS]


def test_the_budget_is_filled_and_kept(ledger):
    ledger.seed(*NOTES, PLANTS)
    found = recall(ledger, "Staging database chores?", saved={"recall_budget_chars": 700})

    assert len(found.blocks["memories"]) + 11 * len(kept(found)) > 600 and sum(map(len, kept(found))) <= 700
    assert "budget" in {each.dropped_by for each in found.candidates}
    assert len(kept(recall(ledger, "Staging database chores?"))) > len(kept(found)) > 5


def test_the_users_own_threshold_and_counts_win_and_one_switch_brings_back_the_hosts(ledger):
    def counts(searched, most):
        return (replace(SECTIONS[0], most_searched=searched, most_kept=most), SECTIONS[1])

    ledger.seed(*NOTES, PLANTS)
    asked, small = "Staging database chores?", {"recall_budget_chars": 700}

    assert len(kept(recall(ledger, asked, sections=counts(12, 2)))) == 2
    assert len(kept(recall(ledger, asked, sections=counts(12, 20), saved=small))) == 20
    assert len(kept(recall(ledger, asked, sections=counts(7, 5)))) == 7
    by_words = recall(ledger, asked, sections=counts(30, 20), saved=small, steps=pipeline.KEYWORD_RECALL)
    assert len(kept(by_words)) == 20
    recall(ledger, asked, sections=counts(12, 3), post_filters=True, chat=(chat := Chat()))
    assert len(chat.shown) == 12
    assert kept(recall(ledger, asked, threshold=0.999)) == []
    assert len(kept(recall(ledger, "Thanks so much!", threshold=0.1))) == 27
    assert len(kept(recall(ledger, asked, "hybrid_recall"))) == 5


def test_repeats_fold_into_the_newest_and_conflicts_do_not(ledger):
    told = [
        "The staging database lives in Oslo",
        "Staging database lives in Oslo!",
        "Staging database lives in Bergen.",
    ]
    ledger.seed(*told, "Staging database never lives in Rome.", "Staging database lives in Rome.", PLANTS)

    found = recall(ledger)

    assert dropped_by(found, told[0]) == "duplicate" and len(kept(found)) == 4
    assert set(told[1:]) <= set(kept(found))


@pytest.mark.parametrize(
    "facts",
    [
        ("User is allergic to peanuts.", "User's son is allergic to peanuts."),
        ("User takes vitamin A daily.", "User takes vitamin D daily."),
        ("The freezer is set to -5 degrees.", "The freezer is set to 5 degrees."),
        ("User drinks green tea no more.", "User drinks green tea."),
    ],
)
def test_facts_that_differ_in_little_are_not_folded(ledger, facts):
    ledger.seed(*facts, PLANTS)
    assert kept(recall(ledger, facts[0])) == [facts[1], facts[0]]


def test_the_newer_comes_first_and_the_prompt_says_when(ledger):
    moments = {
        "Oslo": "2026-03-02T11:30:00+02:00",
        "Dublin": "2026-03-02T09:45:00+00:00",
        "Rome": "2026-02-01 08:00:00",
        "Lima": "2026-02-01 08:00:00",
    }
    for city, ledger.memory.now in moments.items():
        ledger.seed(f"Staging database lives in {city}.")
    ledger.seed("Staging database lives in Bern.", edited_at="2026-03-03T08:00:00+00:00")
    ledger.memory.now = "2025-01-01T00:00:00+00:00"
    ledger.seed("Staging database lives in Kiel.", imported_at="2026-03-04T08:00:00+00:00")

    assert recall(ledger).blocks["memories"].replace("Staging database lives in ", "").split("\n\n") == [
        "# memories\nNewest first:\n[from an earlier chat, edited 2026-03-03] Bern.",
        "[2026-03-02 09:45] Dublin.",
        "[2026-03-02 09:30] Oslo.",
        "[2026-02-01] Lima.",
        "Rome.",
        "[imported, 2025-01-01] Kiel.",
    ]


def test_a_long_memory_is_found_by_its_end_and_only_that_is_shown(ledger):
    synonyms = {"boiler": "furnace", "serviced": "maintained", "november": "autumn"}
    embed_with(
        ledger,
        lambda text: embed(" ".join(synonyms.get(word, word) for word in terms(text[:400])), DIMENSION),
    )
    ledger.seed(long := f"{FILLER}The boiler is serviced in November.", OSLO, PLANTS)

    [found] = recall(ledger, "Furnace maintained in autumn?").kept()

    assert found.text.startswith("[...] ") and found.text.endswith("in November.") and len(found.text) < 700
    assert load(ledger, "Furnace maintained in autumn?") == [long]
    ledger.embedder._vectors = None  # The keyword fallback asks no embedder.
    [by_words] = recall(ledger, "Boiler serviced November", steps=pipeline.KEYWORD_RECALL).kept()
    assert by_words.text == found.text


def test_a_solution_stays_whole_while_it_fits(ledger):
    ledger.seed(steps := f"Restart the staging database. {FILLER[:1200]}", area="solutions")
    assert recall(ledger).kept()[0].text == steps
    assert recall(ledger, saved={"recall_budget_chars": 700}).kept()[0].text.endswith("[...]")


def test_a_solution_that_does_not_fit_keeps_what_was_done(ledger):
    problem = f"# Problem\nThe staging database hangs. {FILLER[:900]}\n"
    ledger.seed(f"{problem}# Solution\nFirst stop it. {FILLER[:1500]} Then clear the lock.", area="solutions")
    [found] = recall(ledger, "The staging database hangs").kept()
    assert "hangs" in found.text and "First stop it" in found.text and found.text.endswith("clear the lock.")
    assert 1500 < len(found.text) < 1800


@pytest.mark.parametrize("steps", [pipeline.RECALL, pipeline.KEYWORD_RECALL], ids=["hybrid", "keywords"])
def test_the_part_that_is_shown_holds_the_identifier(ledger, steps):
    ledger.seed(" ".join(f"Parcel ZX994{number:02} goes to depot {number}." for number in range(60)), OSLO)
    for name in ("ZX99403", "ZX99431", "ZX99458"):
        assert name in recall(ledger, f"Parcel {name}?", steps=steps).blocks["memories"]


def test_four_digits_find_a_ticket_but_are_no_reason_to_answer_a_sum(ledger):
    ledger.seed(*TICKETS, "The new monitor in the office cost 1500 euros.")
    assert TICKETS[17] in kept(recall(ledger, "What happened with ticket 4417?"))
    assert kept(recall(ledger, "Divide 1500 by 14.")) == []


def test_the_newer_comes_first_also_when_the_older_is_named(ledger):
    ledger.seed(*(facts := ["The NAS is at 10.0.0.7.", "The NAS is now at 10.0.0.9."]), PLANTS)
    assert kept(recall(ledger, "Is the NAS at 10.0.0.7?")) == facts[::-1]


def test_no_part_of_a_secret_reaches_the_embedder_where_a_query_is_cut(ledger):
    ledger.seed(OSLO)
    body = "\n".join(f"MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC{line:013}" for line in range(40))
    key = f"-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----"
    recall(ledger, f"Use {key} for staging", previous=f"Here it is: {key}")
    assert len(ledger.embedder.queries) == 2 and "MIIE" not in "".join(ledger.embedder.queries)


def test_a_purge_takes_the_vectors_of_its_passages_too(ledger):
    [key] = ledger.seed(FILLER)
    recall(ledger)
    cache = ledger.store.env.policy().embedding_cache_dir
    assert len([*cache.iterdir()]) > len(PROBES)
    ledger.store.purge([key])
    assert len([*cache.iterdir()]) == len(PROBES)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["word ", "End. ", "\n", "好。", "x" * 90]), max_size=400).map("".join))
def test_passages_are_short_and_lose_nothing(text):
    parts = passages.split(text)
    assert "".join(parts) == (text if len(text) > passages.LONG_TEXT else "")
    assert all(len(part) <= passages.PASSAGE + 2 for part in parts)


def test_a_model_is_calibrated_once_and_a_deleted_memory_no_longer_counts_as_chance(ledger):
    keys = ledger.seed(*PROBES[:92:2])
    ledger.seed(OSLO)
    ledger.embedder.documents.clear()
    crowded = recall(ledger).rankings[0].above_chance

    ledger.store.commit(remove=keys)
    assert recall(ledger).rankings[0].above_chance > crowded
    ledger.store.close()
    assert kept(recall(ledger)) == [OSLO] and ledger.embedder.documents == PROBES


def test_the_hosts_selection_stands_in_while_the_model_cannot_be_calibrated(ledger):
    def refuse():
        raise Unavailable(Outcome.FAILED, "connection refused")

    ledger.seed(OSLO, PLANTS)
    ledger.embedder.meanwhile = refuse

    found = [recall(ledger), recall(ledger)]
    ledger.store.env.clock.now += 61

    assert [(kept(each), each.rankings) for each in found] == [([OSLO], ())] * 2
    assert [problem.kind for problem in ledger.store.env.events.of(Problem)] == ["recall_preparation"]
    assert recall(ledger).rankings


@pytest.mark.parametrize("off", [(), ("hybrid_recall",)])
def test_only_a_query_that_found_something_is_evidence_for_a_swap_of_models(ledger, off):
    ledger.seed(OSLO)
    noted = []
    ledger.store.note_query = lambda query, model, key: noted.append(query.strip())
    for text in (QUESTION, "Compute seventeen times twelve"):
        recall(ledger, text, *off)
    assert set(noted) == {QUESTION}


def test_a_search_by_another_plugin_keeps_its_meaning(ledger):
    ledger.seed(*TICKETS[:20], REPLICA)
    asked = Recall((Section("", "", 5, 5),), 0.95, queries=(Query("OPS-4417"),))
    assert kept(asyncio.run(run(pipeline.SEARCH, asked, ledger.ports()))) == []
    assert load(ledger, "OPS-4417", threshold=0.95) == [TICKETS[17]]


@pytest.mark.parametrize("off", [(), ("hybrid_recall",)])
def test_a_watched_memory_is_among_the_candidates_however_it_ranks(ledger, off):
    ledger.seed(*(f"Staging database {number}" for number in range(120)))
    [far], [elsewhere] = ledger.seed(PLANTS), ledger.seed(OSLO, area="other")

    assert dropped_by(recall(ledger, QUESTION, *off, watched=far), PLANTS) == "rank"
    assert dropped_by(recall(ledger, QUESTION, "tool_arguments", *off, watched=elsewhere), OSLO) == "area"
