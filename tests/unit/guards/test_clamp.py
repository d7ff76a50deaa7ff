from functools import partial

from hypothesis import given, settings
from hypothesis import strategies as st

from helpers.guards.clamp import NOTICE, clamp, fit_tokens

TEXT = "".join(f"line {number}\n" for number in range(400))


@settings(derandomize=True, deadline=None)
@given(st.integers(200, 5000), st.integers(0, 5000), st.booleans())
def test_the_result_fits_with_its_notice_and_ends_in_the_newest_text(budget, head, notice):
    result = clamp(TEXT, budget, keep_head=head, notice=notice)
    assert len(result) == min(budget, len(TEXT))
    assert result.endswith(TEXT[-70:]) and result.startswith(TEXT[: min(head, 70)])
    assert (NOTICE in result) == (notice and budget < len(TEXT))


def test_dense_text_is_fitted_by_tokens_and_little_room_is_wasted():
    def count(text):
        return len(text.encode())

    cut = partial(clamp, "plain " * 5000 + "密" * 5000)
    assert 2400 <= count(cut(fit_tokens(cut, 50_000, 3000, count))) <= 3000
