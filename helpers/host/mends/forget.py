"""Forget finds everything first and deletes it in one change, or shows the agent what it would delete."""

import re
from collections.abc import Callable, Sequence
from hashlib import sha256
from typing import Any

from ...core.outcomes import PlainError
from ...core.text import head_and_tail
from ...native.jobs import current_job
from ...native.stores.documents import referring_to
from ..registry import Function, Patch
from .filters import keys_in
from .mend import Mend, has_ledger, memory_class
from .tool_call import tool_running

SHORTEST_EXACT_QUERY = 3
MATCHES_SHOWN = 20
SPACED_LETTER = r"[^\W_\u0e00-\U0010ffff]"
"""Of the scripts that put spaces between words."""


class SafeForget(Mend):
    name = "safe_forget"

    def patches(self) -> Sequence[Patch]:
        return (self.patch(memory_class, delete_documents_by_query=self._forgetting),)

    def _forgetting(self, original: Function) -> Function:
        async def delete_documents_by_query(
            memory: Any,
            query: str,
            threshold: float,
            filter: str = "",
            *,
            include_exact: bool = False,
            cascade: bool = False,
            **newer: Any,
        ) -> Any:
            if current_job():
                asked = {
                    name: True for name, on in (("include_exact", include_exact), ("cascade", cascade)) if on
                }
                return await original(memory, query, threshold, filter, **asked, **newer)
            if not (isinstance(query, str) and query.strip()):
                raise PlainError("forget needs a query that says what to forget. Nothing was deleted")
            db = memory.db
            # `aera != 'main'` is true of every memory, those that it was meant to spare included.
            if filter and (unknown := await _off_loop(db, lambda: _unknown_keys(db, filter))):
                raise PlainError(f"no memory has the key {min(unknown)!r}. Nothing was deleted")
            size = len(await _off_loop(db, db.get_all_docs))
            found = await memory.search_similarity_threshold(query, max(1, size), threshold, filter, **newer)
            if include_exact:
                keep = memory._get_comparator(filter) if filter else lambda _: True
                found += await _off_loop(db, lambda: _exact_matches(db, query, keep))
            if cascade and found:
                found += await _off_loop(db, lambda: referring_to(db.get_all_docs(), _by_id(found)))
            matches = _by_id(found)
            self._confirm(matches)
            removed = await memory.delete_documents_by_ids(list(matches))
            self.count()
            if removed and has_ledger(db) and (tool := tool_running("forget")):
                tool.notes.append("The user can undo this from Memory Hardening's history of this store.")
            return removed

        return delete_documents_by_query

    def _confirm(self, matches: dict[str, Any]) -> None:
        if len(matches) <= self.settings.forget_confirm_above:
            return
        # The code names this very set, so it cannot be sent in advance or reused once the set has changed.
        code = "c" + sha256(" ".join(sorted(matches)).encode()).hexdigest()[:7]
        if (tool := tool_running("forget")) and str(tool.arguments.get("confirm")).strip() == code:
            return
        self.count("held_for_confirmation")
        shown = [
            f"- {key}: {head_and_tail(' '.join(document.page_content[:2000].split()), 160)}"
            for key, document in list(matches.items())[:MATCHES_SHOWN]
        ]
        rest = [f"- and {len(matches) - MATCHES_SHOWN} more"] if len(matches) > MATCHES_SHOWN else []
        raise PlainError(
            "\n".join(
                [
                    f"nothing was deleted, because {len(matches)} memories match, which is more than "
                    f"{self.settings.forget_confirm_above} (forget_confirm_above):",
                    *shown,
                    *rest,
                    f'To delete them all, repeat the call with the argument "confirm": "{code}". '
                    "To delete some, use memory_delete with their ids, or a higher threshold",
                ]
            )
        )


def _exact_matches(db: Any, query: str, keep: Callable[[dict[str, Any]], object]) -> list[Any]:
    needle, named = _folded(query), set(query.replace(",", " ").split())
    # Whole words only: `cat` must not take every certificate with it.
    before, after = (
        SPACED_LETTER if re.match(SPACED_LETTER, edge) else "(?!)" for edge in (needle[0], needle[-1])
    )
    phrase = re.compile(f"(?<!{before}){re.escape(needle)}(?!{after})")
    by_text = len(needle) >= SHORTEST_EXACT_QUERY
    return [
        document
        for key, document in list(db.get_all_docs().items())
        if (key in named or (by_text and phrase.search(_folded(document.page_content))))
        and keep(document.metadata)
    ]


def _unknown_keys(db: Any, condition: str) -> set[str]:
    unknown = keys_in(condition) or set()
    for document in db.get_all_docs().values():
        if not (unknown := unknown - document.metadata.keys()):
            break
    return unknown


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _by_id(documents: list[Any]) -> dict[str, Any]:
    return {document.metadata["id"]: document for document in documents}


async def _off_loop(db: Any, scan: Callable[[], Any]) -> Any:
    """The stock store is not safe to read from another thread."""
    return await db.off_loop(scan) if has_ledger(db) else scan()
