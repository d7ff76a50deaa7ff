"""The steps that decide what the embedder reads."""

import json
from contextlib import suppress
from dataclasses import replace

from ..core.redaction import redact
from ..core.text import head_and_tail, well_formed
from ..steps import Ports
from .data import Message, Query, Recall

QUESTION_SHARE = 0.75
SHORTEST_QUERY = 4
_PARTS = ("text", "typed", "previous")
BRIEF_QUERY = 1500
"""Bytes, for a model whose limit is not known."""


async def compose(recall: Recall, ports: Ports) -> Recall:
    """The message and the history, or what the utility model makes of them. It says `-` for no query."""
    assert recall.message and recall.chat
    asked = recall.message.text, recall.message.history
    text = await recall.chat.prepare_query(*asked) if recall.prepares_query else "\n\n".join(asked)
    return replace(recall, queries=(Query(text),) if len(text) >= SHORTEST_QUERY else ())


def repair(recall: Recall, ports: Ports) -> Recall:
    return replace(recall, queries=tuple(replace(q, text=well_formed(q.text)) for q in recall.queries))


async def mask(recall: Recall, ports: Ports) -> Recall:
    secrets, message = ports.secrets(), recall.message
    question = message.text if message else ""

    def masked(query: Query) -> Query:
        # The question apart, so that `fit` can still tell where it ends.
        head = question if query.text.startswith(question) else ""
        parts = (redact(part, secrets).text for part in (head, query.text[len(head) :]) if part)
        return replace(query, text="".join(parts))

    def mask_all() -> Recall:
        # Before `fit` cuts them, since half a secret is not recognised.
        asked = message and replace(
            message, **{part: redact(getattr(message, part), secrets).text for part in _PARTS}
        )
        return replace(recall, message=asked, queries=tuple(map(masked, recall.queries)))

    return await ports.compute(
        mask_all, sum(len(query.text) for query in recall.queries) + len(message.previous if message else "")
    )


def fit(recall: Recall, ports: Ports) -> Recall:
    """The shrink-and-retry half of this patch is in `EmbedderLimits`, where the refusal arrives."""
    message, limit = recall.message, ports.store.query_limit()
    if not (message and recall.queries) or recall.queries[0].vector:
        return recall
    text = recall.queries[0].text
    if asks_briefly(message, ports) and text.startswith(message.text):
        fitted = short_queries(message.typed, message.previous, limit.size if limit else BRIEF_QUERY)
    else:
        fitted = [fit_query(text, message.text, limit.size) if limit else text]
    ports.count("query_fit", fitted != [text])
    return replace(recall, queries=tuple(map(Query, fitted)))


def asks_briefly(message: Message, ports: Ports) -> bool:
    """Whether short queries replace the host's, whose history would drown the question."""
    limit = ports.store.query_limit()
    wanted = is_hybrid(ports) or bool(limit and limit.is_silent)
    return wanted and "query_fit" in ports.patches and bool(message.typed.strip())


def is_hybrid(ports: Ports) -> bool:
    return "hybrid_recall" in ports.patches and ports.store.has_keywords


async def embed(recall: Recall, ports: Ports) -> Recall:
    """Without this step, each section's search embeds the query again."""
    ports.count("embed_once", bool(recall.queries))
    queries = [Query(q.text, q.vector or await ports.store.embed(q.text)) for q in recall.queries]
    return replace(recall, queries=tuple(queries))


def fit_query(query: str, question: str, budget: int) -> str:
    """Cut the host's query, the question followed by history, to about `budget` bytes of UTF-8.

    Bytes track tokens across scripts far better than characters do.
    """
    if _size(query) <= budget:
        return query
    if not (question and query.startswith(question)):
        return _ends(query, budget)
    # On a turn's first step the history ends with the question itself.
    history = query.removeprefix(question).strip().removesuffix(question.strip()).rstrip()
    asked = _ends(question, max(int(budget * QUESTION_SHARE), budget - _size(history) - 2))
    return f"{asked}\n\n{_tail(history, budget - _size(asked) - 2)}".rstrip()


def short_queries(question: str, newest: str, budget: int) -> list[str]:
    """The question alone, and with the newest message.

    A small model averages all that it reads into one vector. History drowns a question that stands by itself,
    and a question such as "how often is that?" says nothing without it, so each gets a query.
    """
    alone = _ends(question, budget)
    if not newest.strip():
        return [alone]
    asked = _ends(question, budget // 4)
    return [alone, f"{asked}\n{_tail(newest, budget // 2)}"]


def spoken_text(content: object) -> str:
    """A message without the JSON that the host wraps it in, whose keys say nothing of its subject."""
    if isinstance(content, str) and content.lstrip().startswith("{"):
        with suppress(ValueError, KeyError, TypeError):
            content = json.loads(content)["tool_args"]
    parts = content.values() if isinstance(content, dict) else [content]
    return well_formed("\n".join(part for part in parts if isinstance(part, str)))


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def _tail(text: str, budget: int) -> str:
    return text[-budget:].encode(errors="replace")[-budget:].decode(errors="ignore") if budget > 0 else ""


def _ends(text: str, budget: int) -> str:
    limit = budget
    while _size(short := head_and_tail(text, limit)) > budget:
        limit = len(short) * budget // _size(short)
    return short
