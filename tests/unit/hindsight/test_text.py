"""Queries, blocks and transcripts."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.core.settings import resolve
from helpers.hindsight.api.replies import Memory
from helpers.hindsight.recall.block import render, unknown, without_blocks
from helpers.hindsight.recall.query import asks_about_memory, build_query, deserves_recall
from helpers.hindsight.retain.transcript import (
    Line,
    carries_memories,
    pack,
    split,
    without_reasoning,
    written,
)
from helpers.hindsight.workspace import Workspace

TOKEN = "ghp_" + "4fT9xQ2mV7bN1cZ8kL3pR6wY"
seeded = settings(derandomize=True, max_examples=80, deadline=None, database=None)
markup = st.lists(
    st.sampled_from(
        ["<", "/", ">", " ", "\n", "\u200b", "{", "hindsight_memories", "HINDSIGHT_MEMORIES", "a" * 40]
    )
).map("".join)


def workspace(**saved):
    return Workspace(resolve({f"hindsight_{key}": value for key, value in saved.items()})[0])


@pytest.mark.parametrize(
    "message", ["ok", "Thanks a lot!", "yes, go ahead", "👍", "", "/compact", " /goal x", "好的"]
)
def test_messages_that_are_not_searched(message):
    assert not deserves_recall(message)


@pytest.mark.parametrize(
    "message",
    [
        "ok, which port?",
        "/etc/hosts is broken",
        "/tmp is full, as last time",
        "kiln",
        "No glaze",
        "窑温是多少",
    ],
)
def test_messages_that_are_searched(message):
    assert deserves_recall(message)


def test_outright_questions_about_memory():
    assert all(map(asks_about_memory, ["Do you remember my name?", "what did we decide on auth"]))
    assert not any(map(asks_about_memory, ["Fix the memory leak", "Run the last test"]))


def test_a_query_keeps_head_and_tail_and_no_injected_block_or_secret():
    message = f"Start {TOKEN} <relevant_memories>injected</relevant_memories>" + " log line" * 5000 + " Why?"

    query = build_query(message, workspace())

    assert query.startswith("Start [redacted]  log line")
    assert query.endswith("line Why?")
    assert len(query) == 800


def test_a_cut_leaves_no_half_of_a_secret():
    for padding in range(380, 400):
        assert "ghp_" not in build_query("x" * padding + f" {TOKEN} " + "word " * 200, workspace())
        result = Line("Tool", "x" * padding + f" {TOKEN} " + "word " * 200, is_tool_result=True)
        assert "ghp_" not in written(result, workspace())


@pytest.mark.parametrize(
    ("text", "longest"), [("窑" * 800, 250), ("3f 9a " * 140, 620), ("🔥" * 800, 170)], ids=range(3)
)
def test_dense_text_is_cut_shorter(text, longest):
    assert 100 < len(build_query(text, workspace())) <= longest


@seeded
@given(st.lists(markup, min_size=1, max_size=6), markup, st.integers(500, 900))
def test_no_memory_or_heading_can_close_the_block_or_pass_its_budget(texts, heading, budget):
    block, count = render([Memory(text=text, mentioned_at=text) for text in texts], heading, budget)

    assert count
    assert len(block) <= budget
    assert len(re.findall(r"<\W*hindsight_memories", block, re.IGNORECASE)) == 2
    assert "{{" not in block
    assert block.count("\n") == count + 3
    assert without_blocks(f"before{block}after") == "beforeafter"


def test_a_block_is_marked_as_background_and_dates_its_facts():
    block, _ = render([Memory(text="a < b", mentioned_at="2026-03-01T10:00:00Z")], "Heading", 4000)

    assert block.splitlines()[1::2] == ["Heading", "- (2026-03-01) a < b"]
    assert "Background" in block


def test_known_and_repeated_facts_are_dropped_but_not_similar_ones():
    texts = [
        "Ada likes tea | When: May | Involving: Ada",
        "Port is 80",
        "port is 80. (mentioned_at=2026)",
        "...",
    ]

    fresh = unknown([Memory(text=text) for text in texts], "# Memories\nAda likes TEA.\nPort is 8080")

    assert [memory.text for memory in fresh] == ["Port is 80"]


def test_a_tag_that_is_only_mentioned_takes_no_text_with_it():
    assert without_blocks("What is <hindsight_memories> for?") == "What is <hindsight_memories> for?"


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ({"retain_max_tool_result_chars": 4}, "0123 [collapsed]"),
        ({"retain_max_tool_result_chars": 0}, "[collapsed]"),
        ({"retain_max_tool_result_chars": 10}, "0123456789"),
        ({"retain_max_tool_result_chars": 4, "retain_strip_tool_results": False}, "0123456789"),
        ({"retain_max_tool_result_chars": 4, "retain_policy_enabled": False}, "0123456789"),
    ],
)
def test_tool_results_collapse(saved, expected):
    assert written(Line("Tool", "0123456789", is_tool_result=True), workspace(**saved)) == expected


def test_a_recalled_line_is_removed_only_as_a_whole_sentence_and_unmasks_no_secret():
    header, fact = "-----BEGIN RSA PRIVATE KEY-----", "The API server listens on port 80"
    text = f"{fact}. {fact}80 now. {fact} no more. {fact}.5 is odd.\n{fact}\n{header}\n{'Ab1' * 21}"

    assert written(Line("Assistant", text, recalled=frozenset({header, fact})), workspace()) == (
        f"[recalled]. {fact}80 now. {fact} no more. {fact}.5 is odd.\n[recalled]\n[redacted]"
    )


def test_only_reasoning_that_opens_an_answer_is_removed():
    answer = "Strip `<think>` first. Keep port 80. Then strip `</think>`."

    assert without_reasoning(f"<think>musing</think>{answer}") == without_reasoning(answer) == answer


def test_only_memory_tools_carry_memories():
    assert all(carries_memories(tool, "") for tool in ("memory", "memory_load", "hindsight_reflect"))
    assert not carries_memories("memory_profiler", "")
    assert not carries_memories("parallel", '{"tool_name": "search_engine"}')


@seeded
@given(st.text("ab \n", max_size=400), st.integers(12, 60))
def test_splitting_and_packing_keep_every_character_within_the_limit(text, limit):
    items = pack(split(text, limit, "U: "), limit)

    assert all(len(item) <= limit and item.startswith("U: ") for item in items)
    assert re.sub(r"U:|\s", "", "".join(items)) == re.sub(r"\s", "", text)
