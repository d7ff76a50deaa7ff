"""Who is changing memory right now. A context variable, so it follows tasks and our worker threads."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Origin:
    cause: str
    """tool, memorize, consolidation, dashboard, knowledge or outside."""
    chat: str = ""


origin: ContextVar[Origin | None] = ContextVar("memory_hardening.origin", default=None)


@contextmanager
def caused_by(cause: str, chat: str | None = None) -> Iterator[None]:
    """Name the cause of the changes made inside. Without `chat`, the enclosing one stands."""
    outer = origin.get()
    if chat is None:
        chat = outer.chat if outer else ""
    token = origin.set(Origin(cause, chat))
    try:
        yield
    finally:
        origin.reset(token)
