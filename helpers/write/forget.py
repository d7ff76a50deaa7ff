"""The steps of a forget. It finds everything first, and deletes it in one change or shows what it would."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from hashlib import sha256

from ..core.outcomes import PlainError
from ..core.redaction import redact
from ..core.text import head_and_tail, well_formed
from ..steps import Ports
from ..store.filters import keys_in
from ..store.protocol import SearchRequest
from ..store.records import Record
from .data import Forget

SHORTEST_EXACT_QUERY = 3
MATCHES_SHOWN = 20
SPACED_LETTER = r"[^\W_\u0e00-\U0010ffff]"
"""Of the scripts that put spaces between words."""
UNDOABLE = "The user can undo this from Memory Hardening's history of this store."


async def check(forget: Forget, ports: Ports) -> Forget:
    if not (isinstance(forget.query, str) and forget.query.strip()):
        raise PlainError("forget needs a query that says what to forget. Nothing was deleted")

    def unknown_keys(memories: Mapping[str, Record]) -> set[str]:
        unknown = keys_in(forget.filter)
        for record in memories.values():
            if not (unknown := unknown - record.metadata.keys()):
                break
        return unknown

    # `aera != 'main'` is true of every memory, those that it was meant to spare included.
    if forget.filter and (unknown := await ports.store.scan(unknown_keys)):
        raise PlainError(f"no memory has the key {min(unknown)!r}. Nothing was deleted")
    return replace(forget, query=well_formed(forget.query))


async def find_similar(forget: Forget, ports: Ports) -> Forget:
    text, size = forget.query, await ports.store.scan(len)
    if "secret_masking" in ports.patches:
        secrets = ports.secrets()
        text = await ports.compute(lambda: redact(forget.query, secrets).text, len(text))
    exhaustive = ports.settings.exact_filter_enabled
    request = SearchRequest(text, max(1, size), forget.threshold, forget.filter, exhaustive=exhaustive)
    return _adding(forget, (hit.record for hit in await ports.store.nearest(request)))


async def find_exact(forget: Forget, ports: Ports) -> Forget:
    """By content and id, never by metadata: the query `main` must not take a whole area."""
    if not forget.include_exact:
        return forget
    needle, named = _folded(forget.query), set(forget.query.replace(",", " ").split())
    # Whole words only: `cat` must not take every certificate with it.
    before, after = (
        SPACED_LETTER if re.match(SPACED_LETTER, edge) else "(?!)" for edge in (needle[0], needle[-1])
    )
    phrase = re.compile(f"(?<!{before}){re.escape(needle)}(?!{after})")
    keep = ports.store.matcher(forget.filter) if forget.filter else lambda _: True

    def matches(record: Record) -> bool:
        by_text = len(needle) >= SHORTEST_EXACT_QUERY and phrase.search(_folded(record.text))
        return bool((record.id in named or by_text) and keep(record.metadata))

    return _adding(forget, await ports.store.scan(lambda memories: [*filter(matches, memories.values())]))


async def find_referring(forget: Forget, ports: Ports) -> Forget:
    if not (forget.cascade and forget.matches):
        return forget
    ids = [record.id for record in forget.matches]
    return _adding(forget, await ports.store.scan(lambda memories: referring_to(memories, ids)))


def confirm(forget: Forget, ports: Ports) -> Forget:
    matches, most = forget.matches, ports.settings.forget_confirm_above
    # The code names this very set, so it cannot be sent in advance or reused once the set has changed.
    code = "c" + sha256(" ".join(sorted(record.id for record in matches)).encode()).hexdigest()[:7]
    if len(matches) <= most or forget.confirm == code:
        return forget
    ports.count("safe_forget", counter="held_for_confirmation")
    lines = [
        f"nothing was deleted, because {len(matches)} memories match, which is more than "
        f"{most} (forget_confirm_above):",
        *(
            f"- {one.id}: {head_and_tail(' '.join(one.text[:2000].split()), 160)}"
            for one in matches[:MATCHES_SHOWN]
        ),
        *([f"- and {len(matches) - MATCHES_SHOWN} more"] if len(matches) > MATCHES_SHOWN else []),
        f'To delete them all, repeat the call with the argument "confirm": "{code}". '
        "To delete some, use memory_delete with their ids, or a higher threshold",
    ]
    raise PlainError("\n".join(lines))


async def remove(forget: Forget, ports: Ports) -> Forget:
    removed = await ports.store.remove([record.id for record in forget.matches])
    ports.count("safe_forget")
    return replace(
        forget, matches=tuple(removed), notes=(UNDOABLE,) if removed and ports.store.has_history else ()
    )


def referring_to(memories: Mapping[str, Record], ids: Collection[str]) -> list[Record]:
    """The others whose metadata names one of `ids`, by the host's rule. Its own scan is quadratic."""
    wanted = set(ids)

    def refers(value: object) -> bool:
        if isinstance(value, dict | list | tuple | set):
            return any(map(refers, value.values() if isinstance(value, dict) else value))
        text = str(value or "").strip()
        return bool(text) and (text in wanted or not wanted.isdisjoint(text.split(",")))

    return [record for key, record in memories.items() if key not in wanted and refers(record.metadata)]


def _adding(forget: Forget, found: Iterable[Record]) -> Forget:
    return replace(forget, matches=tuple({one.id: one for one in (*forget.matches, *found)}.values()))


def _folded(text: str) -> str:
    return " ".join(well_formed(text).casefold().split())
