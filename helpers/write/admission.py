"""The steps from the extractor's reply to the entries that the host's job goes on to store."""

from dataclasses import dataclass, replace

from ..steps import Ports, Step
from . import echoes, reply
from .reply import Entry, Parse

NAME = "fact_admission"


@dataclass(frozen=True, slots=True)
class Extraction:
    reply: str
    lenient: Parse
    known: tuple[str, ...] = ()
    """What the chat was shown, or has memorized."""
    messages: tuple[str, ...] = ()
    """The user's."""
    takes_solutions: bool = False
    chat_began: float | None = None
    """What was corrected since then may still stand in the chat, also after a restart has emptied `known`."""
    entries: tuple[Entry, ...] = ()


async def read(extraction: Extraction, ports: Ports) -> Extraction:
    """Raises Unreadable."""
    entries = await ports.compute(
        lambda: reply.entries_of(extraction.reply, extraction.lenient), len(extraction.reply)
    )
    return replace(
        extraction, entries=tuple(entries if extraction.takes_solutions else map(text_of, entries))
    )


async def drop_echoes(extraction: Extraction, ports: Ports) -> Extraction:
    if not (entries := extraction.entries):
        return extraction
    corrected = await ports.store.replaced_since(extraction.chat_began) if extraction.chat_began else ()
    known = (*extraction.known, *ports.pinned(), *corrected)
    new = await ports.compute(
        lambda: echoes.without_echoes([*map(text_of, entries)], known, extraction.messages),
        sum(map(len, (*known, *extraction.messages))),
    )
    kept = tuple(entry for entry in entries if text_of(entry) in new)
    ports.count(NAME, len(entries) - len(kept), "echoes")
    return replace(extraction, entries=kept)


def text_of(entry: Entry) -> str:
    return entry if isinstance(entry, str) else "\n".join(entry.values())


ADMIT: tuple[Step[Extraction], ...] = (Step(read), Step(drop_echoes))
