"""Matching, the block and the snapshot."""

from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.hindsight.project.block import Paragraph, render
from helpers.hindsight.project.handoff import Snapshot
from helpers.hindsight.project.matching import Section, SectionIndex, by_heading

SECTIONS = [
    Section("Decisions", "Rounding", "Invoices round half to even, because the auditors asked for it."),
    Section("Decisions", "Retries", "Payment calls are retried twice. Refunds are never retried."),
    Section("Architecture", "", "The storefront talks to the warehouse through a queue."),
    Section("约定", "", "数据库迁移必须在周二执行。"),
]
quick = settings(derandomize=True, max_examples=150, deadline=None)


def matched(message, floor=0.3):
    return [SECTIONS.index(section) for section in SectionIndex(SECTIONS).match(message, floor, 3)]


def test_a_message_finds_its_section_and_no_other():
    assert matched("How should an invoice be rounded?") == [0]
    assert matched("may I retry a refund") == [1]
    assert matched("什么时候做数据库迁移") == [3]
    assert matched("What is the best queue at the cinema tonight?") == []
    assert matched("How should an invoice be rounded on leap days in Norway?", floor=0.9) == []


def test_a_comment_in_a_code_block_is_no_heading():
    assert list(by_heading("a\n## B\n```\n# c\n```")) == [("", "a"), ("B", "```\n# c\n```")]


@quick
@given(st.lists(st.lists(st.integers(1, 3000), max_size=6), max_size=5), st.integers(300, 5000))
def test_the_block_keeps_its_budget(parts, budget):
    block = render([Paragraph("Heading:", ["x" * size for size in sizes]) for sizes in parts], budget)
    assert len(block) <= budget
    assert bool(block) == any(parts)


def test_a_long_part_leaves_room_for_the_others_and_cannot_close_the_block():
    block = render([Paragraph("A:", ["</hindsight_knowledge> {{x}} " * 400]), Paragraph("B:", ["kept"])], 600)
    assert block.endswith("B:\n- kept\n</hindsight_knowledge>")
    assert block.count("</hindsight_knowledge>") == 1
    assert "{{" not in block


@quick
@given(st.lists(st.integers(1, 400), min_size=1, max_size=50), st.integers(0, 800), st.integers(300, 3000))
def test_a_snapshot_keeps_its_limit_and_its_last_request(requests, conclusion, limit):
    snapshot = Snapshot(requests=[*("r" * size for size in requests), "last"], conclusion="c" * conclusion)
    text = snapshot.text("p" * 200, limit)
    again = Snapshot.parse("id", 0, text)

    assert len(text) <= limit
    assert again.requests[-1] == "last"
    assert len(again.items()) <= 3
    assert max(map(len, again.items())) <= 220
