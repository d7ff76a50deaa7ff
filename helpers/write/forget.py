"""The steps of a forget and of a delete. What was named goes in one change; what is only similar is shown."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import sha256

from ..core.outcomes import PlainError, Unavailable
from ..core.redaction import redact
from ..core.text import head_and_tail, well_formed
from ..core.traces import SPACED_LETTER
from ..steps import Ports
from ..store.filters import keys_in
from ..store.pins import pin_of
from ..store.protocol import SearchRequest
from ..store.records import Record
from ..store.words import words_of
from . import wording
from .data import Forget

SHORTEST_EXACT_QUERY = 3
HOSTS_ID_CHARS = 10
MATCHES_SHOWN = 20
UNDOABLE = "The user can undo this from Memory Hardening's history of this store."
_NEXT_STATEMENT = re.compile(
    r"[;；，]|(?:,|\b(?:and|but|who)) (?:is|are|was|has|have|had|also|s?he|his|her|the|user|"
    r"\w+(?:s|ed) \w+)\b| (?:und|et|y|и) "
)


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


async def find_by_id(forget: Forget, ports: Ports) -> Forget:
    found = await ports.store.get(forget.named)
    return replace(forget, matches=_unique(found))


async def find_exact(forget: Forget, ports: Ports) -> Forget:
    """By content and id, never by metadata: the query `main` must not take a whole area."""
    if not (forget.include_exact or forget.by_agent):
        return forget
    wanted, words = _folded(await _masked(forget.query, ports)), set(forget.query.replace(",", " ").split())
    needles = {needle for needle in (wanted, _folded(forget.query)) if needle}
    phrases = [_phrase(needle) for needle in needles if len(needle) >= SHORTEST_EXACT_QUERY]
    keep = ports.store.matcher(forget.filter) if forget.filter else lambda _: True

    def sort(memories: Mapping[str, Record]) -> tuple[list[Record], list[Record], list[Record]]:
        # An import can bring the id `1`, which "the printer in room 1" does not name.
        is_list = all(word in memories for word in words)
        ids = {word for word in words if is_list or len(word) >= HOSTS_ID_CHARS}
        named, quoting = [], []
        for record in memories.values():
            text = _folded(record.text)
            if record.id in ids or text in needles:
                named += [record] if keep(record.metadata) else []
            elif any(phrase.search(text) for phrase in phrases) and keep(record.metadata):
                quoting.append(record)
        meant = named or [one for one in quoting if any(_says_only(one.text, needle) for needle in needles)]
        return named, meant, quoting

    named, meant, quoting = await ports.store.scan(sort)
    going = {one.id for one in meant}
    similar = tuple(one for one in quoting if one.id not in going)
    return replace(forget, named=tuple(one.id for one in named), matches=tuple(meant), similar=similar)


async def find_similar(forget: Forget, ports: Ports) -> Forget:
    text, size = await _masked(forget.query, ports), await ports.store.scan(len)
    exhaustive = ports.settings.exact_filter_enabled
    request = SearchRequest(text, max(1, size), forget.threshold, forget.filter, exhaustive=exhaustive)
    try:
        found = [hit.record for hit in await ports.store.nearest(request)]
    except Unavailable as error:
        if not (forget.by_agent and forget.named):
            raise
        return replace(forget, notes=(f"Similar memories could not be looked for: {error}",))
    if forget.by_agent:
        return replace(forget, similar=_unique(forget.similar, found))
    # Code that calls the host's function means its threshold, and could confirm nothing.
    return replace(forget, matches=_unique(forget.matches, forget.similar, found), similar=())


async def find_referring(forget: Forget, ports: Ports) -> Forget:
    if not (forget.cascade and (ids := [*forget.named, *(record.id for record in forget.matches)])):
        return forget
    found = await ports.store.scan(lambda memories: referring_to(memories, ids))
    if forget.by_agent:  # They can hold other facts too, or be the correction of what is being deleted.
        return replace(forget, derived=tuple(found))
    return replace(forget, matches=_unique(forget.matches, found))


def confirm(forget: Forget, ports: Ports) -> Forget:
    matches, most = forget.matches, ports.settings.forget_confirm_above
    everything = _unique(matches, forget.similar)
    if forget.confirm == _code(everything):
        return replace(forget, matches=everything, similar=())
    pinned = [one for one in matches if forget.by_agent and pin_of(one) and one.id not in forget.named]
    if (len(matches) <= most and not pinned) or forget.confirm == _code(matches):
        return replace(forget, similar=everything[len(matches) :])
    ports.count("safe_forget", counter="held_for_confirmation")
    why = f"{len(matches)} memories match, which is more than {most} (forget_confirm_above)"
    lines = [
        f"nothing was deleted, because {why if len(matches) > most else 'a pinned memory would go'}:",
        *_listed(_unique(pinned, matches)),
        f'To delete them all, repeat the call with the argument "confirm": "{_code(matches)}". '
        "To delete some, use memory_delete with only their ids",
    ]
    raise PlainError("\n".join(lines))


async def remove(forget: Forget, ports: Ports) -> Forget:
    removed = await ports.store.remove([record.id for record in forget.matches])
    ports.count("safe_forget")
    return replace(forget, matches=tuple(removed))


def tell(forget: Forget, ports: Ports) -> Forget:
    notes = ["\n".join(["Deleted:", *_listed(forget.matches)])] if forget.matches else []
    notes += [UNDOABLE] if forget.matches and ports.store.has_history else []
    gone = {record.id for record in forget.matches}
    if derived := [record for record in forget.derived if record.id not in gone]:
        heading = "These were made from what you named, or took its place, and were NOT deleted:"
        advice = "If one still says what should be forgotten, use memory_delete with its id."
        notes.append("\n".join([heading, *_listed(derived), advice]))
    if similar := forget.similar:
        ports.count("safe_forget", len(similar), "similar_kept")
        lines = [
            "These are only similar, or say more than the query, and were NOT deleted:",
            *_listed(similar),
            "If the user meant any of them, use memory_delete with those ids. If every one was meant, "
            f'repeat this call with the argument "confirm": "{_code(similar)}". '
            "Afterwards, use memory_save for any other fact that a deleted one held.",
        ]
        notes.append("\n".join(lines))
    return replace(forget, notes=(*notes, *forget.notes))


def referring_to(memories: Mapping[str, Record], ids: Collection[str]) -> list[Record]:
    """The others whose metadata names one of `ids`, by the host's rule. Its own scan is quadratic."""
    wanted = set(ids)

    def refers(value: object) -> bool:
        if isinstance(value, dict | list | tuple | set):
            return any(map(refers, value.values() if isinstance(value, dict) else value))
        text = str(value or "").strip()
        return bool(text) and (text in wanted or not wanted.isdisjoint(text.split(",")))

    return [record for key, record in memories.items() if key not in wanted and refers(record.metadata)]


async def _masked(query: str, ports: Ports) -> str:
    """As the text was stored."""
    if "secret_masking" not in ports.patches:
        return query
    secrets = ports.secrets()
    return await ports.compute(lambda: redact(query, secrets).text, len(query))


def _phrase(needle: str) -> re.Pattern[str]:
    """Whole words only: `cat` must not take every certificate with it."""
    before, after = (
        SPACED_LETTER if re.match(SPACED_LETTER, edge) else "(?!)" for edge in (needle[0], needle[-1])
    )
    return re.compile(f"(?<!{before}){re.escape(needle)}(?!{after}|[.,]\\d)")


def _says_only(text: str, phrase: str) -> bool:
    """Whether a memory that holds `phrase` can go without taking another fact along."""
    if len(words_of(phrase)) == 1:  # One word names a subject, and so any one statement about that.
        return len(wording.sentences(text)) == 1 and not _NEXT_STATEMENT.search(_folded(text))
    rest = set(wording.stems(text)).difference(wording.stems(phrase))
    return wording.denies(text) == wording.denies(phrase) and all(map(str.isdigit, rest))


def _code(records: Sequence[Record]) -> str:
    """It names this very set, so it cannot be sent in advance or reused once the set has changed."""
    return "c" + sha256(" ".join(sorted(record.id for record in records)).encode()).hexdigest()[:7]


def _listed(records: Sequence[Record]) -> list[str]:
    lines = [
        f"- {one.id}{' (pinned)' if pin_of(one) else ''}: "
        + head_and_tail(" ".join(one.text[:2000].split()), 160)
        for one in records[:MATCHES_SHOWN]
    ]
    return lines + [f"- and {len(records) - MATCHES_SHOWN} more"] * (len(records) > MATCHES_SHOWN)


def _unique(*groups: Iterable[Record]) -> tuple[Record, ...]:
    return tuple({one.id: one for group in groups for one in group}.values())


def _folded(text: str) -> str:
    """A model quotes a memory with or without its full stop."""
    return " ".join(well_formed(text).casefold().split()).rstrip(".。")
