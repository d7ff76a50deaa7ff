import json

from helpers.recall.keywords import keyword_phrases, keyword_relevance
from helpers.recall.query import fit_query, short_queries, spoken_text


def test_a_fitted_query_keeps_both_ends_of_the_question_and_the_newest_history():
    question = "FIRST " + "问题" * 900 + " LAST"
    fitted = fit_query(f"{question}\n\nOLDEST {'chat ' * 900} NEWEST\n{question}", question, 800)
    assert len(fitted.encode()) <= 800 and "OLDEST" not in fitted
    assert fitted.startswith("FIRST") and "LAST" in fitted and fitted.endswith("NEWEST")


def test_the_question_is_asked_alone_and_with_the_newest_message():
    reply = json.dumps(
        {"thoughts": ["hm"], "tool_name": "response", "tool_args": {"text": "The tomatoes wilt."}}
    )
    question = spoken_text({"user_message": "Why?", "attachments": ["a.png"]})
    assert short_queries(question, spoken_text(reply), 800) == ["Why?", "Why?\nThe tomatoes wilt."]
    assert short_queries(question, "", 800) == ["Why?"]


def test_the_question_after_a_long_paste_is_a_phrase_of_its_own():
    paste = "\n".join(f"error {number} in worker" for number in range(500))
    assert "staging database live" in keyword_phrases(f"{paste}\nWhere does the staging database live?")
    assert keyword_phrases("Ok, thank you!") == []


def test_a_long_text_must_hold_more_of_the_words():
    assert keyword_relevance(0.5, "x" * 100) == 0.5 > keyword_relevance(0.5, "x" * 400)
    assert keyword_relevance(1, "x" * 4000) == 1
