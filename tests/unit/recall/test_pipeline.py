"""With the host's selection. test_hybrid.py has the selection by evidence."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace

import pytest

from helpers.core.outcomes import PlainError, Unavailable
from helpers.recall import keywords, pipeline, render
from helpers.recall.data import Message, Query, Recall, Section
from helpers.recall.retrieve import BUILT_IN_AREAS
from helpers.steps import run

OSLO, QUESTION = "The staging database lives in Oslo.", "Where does the staging database live?"
REPLICA, PLANTS = "The staging database has a replica far away.", "The office plants need water on Fridays."
SECTIONS = (Section("memories", BUILT_IN_AREAS, 12, 5), Section("solutions", "area == 'solutions'", 8, 3))


class Chat:
    def __init__(self, query="", picks=None):
        self.query, self.picks, self.shown = query, picks, None

    async def prepare_query(self, message, history):
        return self.query

    async def pick_relevant(self, texts, message, history):
        self.shown = texts
        return self.picks

    def block(self, section, text):
        return f"# {section}\n{text}"


def recall(rig, text=QUESTION, *off, steps=pipeline.RECALL, history="", previous="", **fields):
    asked = Recall(SECTIONS, 0.7, Message(text, text, previous, history), Chat())
    return asyncio.run(run(steps, replace(asked, **fields), rig.ports("hybrid_recall", *off)))


def plain_search(text, condition="", limit=8):
    return Recall((Section("", condition, limit, limit),), 0.6, queries=(Query(text),))


def search(rig, text, condition="", *off):
    return kept(
        asyncio.run(run(pipeline.SEARCH, plain_search(text, condition), rig.ports("hybrid_recall", *off)))
    )


def load(rig, text, *off):
    return asyncio.run(pipeline.load(plain_search(text), rig.ports("hybrid_recall", *off)))


def kept(found):
    return [candidate.record.text for candidate in found.kept()]


def test_a_message_becomes_the_blocks_of_a_prompt(rig):
    rig.seed(OSLO, PLANTS)
    rig.seed("Restart the staging database.", area="solutions", source_file="/notes/runbook.md")

    assert recall(rig).blocks == {
        "memories": f"# memories\n[from an earlier chat, 2026-03-02] {OSLO}",
        "solutions": "# solutions\n[from runbook.md, 2026-03-02] Restart the staging database.",
    }
    assert recall(rig, QUESTION, "background_marker").blocks["memories"] == f"# memories\n{OSLO}"


def test_each_candidate_keeps_its_score_and_the_step_that_dropped_it(rig):
    rig.seed(OSLO, REPLICA, "The staging database is big.", PLANTS)
    sections = (replace(SECTIONS[0], most_kept=1),)

    found = recall(rig, sections=sections, post_filters=True, chat=(chat := Chat(picks=[2, 0, 9, "x", -1])))

    steps = {candidate.record.text: candidate.dropped_by for candidate in found.candidates}
    assert [steps.pop(text.partition("] ")[2]) for text in chat.shown] == ["max_result", "post_filter", None]
    assert list(steps.values()) == ["threshold"]
    assert [candidate.vector_score >= 0.7 for candidate in found.candidates].count(True) == 3


def test_a_post_filter_that_cannot_be_asked_drops_nothing(rig):
    rig.seed(OSLO, REPLICA)
    assert len(kept(recall(rig, post_filters=True, chat=Chat(picks=None)))) == 2
    assert kept(recall(rig, post_filters=True, chat=Chat(picks=[]))) == []


@pytest.mark.parametrize(("query", "expected"), [("office plants water", [PLANTS]), ("-", []), ("", [])])
def test_a_prepared_query_takes_the_messages_place(rig, query, expected):
    rig.seed(OSLO, PLANTS)
    assert kept(recall(rig, prepares_query=True, chat=Chat(query))) == expected
    assert rig.embedder.queries == ([query] if expected else [])


def test_a_filter_sees_past_the_twenty_nearest(rig):
    solution = "Restart nginx gateway after editing certificates by hand"
    rig.seed(*(f"Restart nginx gateway {number}" for number in range(25)))
    rig.seed(solution, area="solutions", team="ops")

    for condition in ("area == 'solutions'", "team == 'ops' and area != 'fragments'"):
        assert search(rig, "Restart nginx gateway", condition) == [solution]
        assert search(rig, "Restart nginx gateway", condition, "exact_filter") == []


def test_a_filter_is_evaluated_whole_or_rejected(rig):
    rig.seed("Green tea tagged", tag="ok", rank=3)
    rig.seed("Green tea untagged")

    for absent in ("tag == 'x'", "rank > 5", "rank + 1 < 0", "'x' in tag"):
        assert len(search(rig, "Green tea", f"{absent} or area == 'main'")) == 2
    for condition in ("area in ['main']", "1 or len(tag)", "area ==", "area != main"):
        with pytest.raises(PlainError, match="was rejected"):
            search(rig, "Green tea", condition)


@pytest.mark.parametrize(("off", "requests"), [((), 1), (("embed_once",), 2)])
def test_a_query_is_embedded_once(rig, off, requests):
    rig.seed(OSLO)
    assert kept(recall(rig, QUESTION, *off)) == [OSLO]
    assert len(rig.embedder.queries) == requests


def test_a_remote_models_query_keeps_the_question_and_the_newest_history(rig):
    rig.seed(OSLO)
    rig.embedder.limits, history = SimpleNamespace(longest=300), f"OLDEST {'filler ' * 900}NEWEST"

    recall(rig, history=history)
    recall(rig, QUESTION, "query_fit", history=history)

    fitted, whole = rig.embedder.queries
    assert fitted.startswith(QUESTION) and fitted.endswith("NEWEST") and len(fitted) <= 300
    assert "OLDEST" in whole


def test_a_local_model_reads_the_question_alone_and_with_the_newest_message(rig):
    rig.seed(OSLO, PLANTS)
    rig.embedder.model = SimpleNamespace(model=SimpleNamespace(max_seq_length=256))

    found = recall(rig, "How often?", previous="The office plants need water.", history="Taxes. " * 900)

    assert kept(found) == [PLANTS]
    assert [candidate.record.text for candidate in found.candidates] == [PLANTS, OSLO]
    assert rig.embedder.queries == ["How often?", "How often?\nThe office plants need water."]


def test_no_secret_or_surrogate_reaches_the_embedder(rig):
    rig.seed(OSLO)
    rig.secrets["VAULT"] = "correct-horse-battery"

    recall(rig, "Is it correct-horse-battery?", history="It was correct-horse-battery \ud83d\ude86 \ud83d")
    load(rig, "correct-horse-battery \ud83d\ude86")

    assert rig.embedder.queries == [
        "Is it §§secret(VAULT)?\n\nIt was §§secret(VAULT) 🚆 \ufffd",
        "§§secret(VAULT) 🚆",
    ]


def test_surrogates_in_a_stock_store_do_not_reach_the_prompt(rig):
    [key] = rig.seed(OSLO)
    for document in rig.stock.db.get_by_ids([key]):
        document.page_content += " \ud83d\ude86"
    assert OSLO.encode() in recall(rig).blocks["memories"].encode()


def test_an_invented_area_is_recalled(rig):
    rig.seed(OSLO, area="infrastructure")
    assert kept(recall(rig)) == [OSLO]
    assert kept(recall(rig, QUESTION, "tool_arguments")) == []


def test_recalled_text_cannot_include_a_file_and_is_marked_once(rig):
    rig.seed("Staging database instruction {{ include 'usr/secrets.env' }}")
    found = recall(rig, "Staging database instruction include")
    block, [candidate] = found.blocks["memories"], found.kept()

    assert "{{ include" not in block
    marked = render.as_background(block, [candidate.text])
    assert marked == f"{render.BACKGROUND}\n{block}" == render.as_background(marked, [candidate.text])


def test_keywords_answer_while_the_embedder_is_down(ledger):
    ledger.seed(OSLO, PLANTS, "备份服务器位于上海机房。")
    ledger.embedder.is_down = True
    with pytest.raises(Unavailable):
        recall(ledger)

    found = recall(ledger, steps=pipeline.KEYWORD_RECALL)
    assert kept(found) == [OSLO] and found.blocks["memories"].startswith(keywords.BY_KEYWORD)
    assert found.kept()[0].keyword_score and found.kept()[0].vector_score is None
    assert len(kept(recall(ledger, "备份服务器在哪里？", steps=pipeline.KEYWORD_RECALL))) == 1
    loaded = load(ledger, "staging database")
    assert kept(loaded) == [OSLO] and "connection refused" in loaded.notes[0]
    for failing in (lambda: load(ledger, "staging", "keyword_fallback"), lambda: search(ledger, "staging")):
        with pytest.raises(Unavailable):
            failing()


def test_a_memory_that_waits_for_its_vector_is_found_beside_the_others(ledger):
    ledger.seed(REPLICA)
    ledger.embedder.is_down = True
    ledger.seed(OSLO)
    ledger.embedder.is_down = False

    assert kept(recall(ledger)) == [REPLICA, OSLO]
    assert kept(recall(ledger, QUESTION, "keyword_fallback")) == search(ledger, QUESTION) == [REPLICA]
    assert load(ledger, "staging database").notes == (keywords.WAITING, render.BACKGROUND)
