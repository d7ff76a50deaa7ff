"""Cutting a memory prompt down to a budget."""

from collections.abc import Callable

NOTICE = "\n[Older text was cut to fit the model's context window.]\n"
SMALLEST_BUDGET = 200


def clamp(text: str, budget: int, *, keep_head: int = 0, notice: bool = True) -> str:
    """At most `budget` characters, notice included: the newest text, after `keep_head` of the first.

    The head never takes more than half, so that the newest text always has room.
    """
    if len(text) <= budget:
        return text
    mark = NOTICE if notice and budget > len(NOTICE) else ""
    room = budget - len(mark)
    head = min(keep_head, room // 2)
    return text[:head] + mark + text[len(text) - (room - head) :]


def fit_tokens(cut: Callable[[int], str], budget: int, tokens: int, count: Callable[[str], int]) -> int:
    """The budget in characters, at most `budget`, for which `cut` gives no more than `tokens` tokens."""
    while budget > SMALLEST_BUDGET:
        text = cut(budget)
        # A token is never shorter than a byte, which spares most prompts the tokenizer.
        if len(text.encode(errors="replace")) <= tokens or (used := count(text)) <= tokens:
            break
        budget = max(SMALLEST_BUDGET, int(min(budget, len(text)) * 0.95 * tokens / used))
    return budget
