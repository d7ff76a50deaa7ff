"""Marks what runs on behalf of a recall or a memorize job, across the host's own code."""

from contextvars import ContextVar
from dataclasses import dataclass

from ..core.settings import Settings


@dataclass(eq=False)
class Work:
    scope: str
    settings: Settings
    utility_calls: int = 0
    has_permit: bool = False
    """The breakers have admitted all of it, so its embedding calls need no permit of their own."""
    due_at: float | None = None
    """When the turn stops waiting for it, by the runtime's clock."""
    first_reply: str | None = None
    """What stands in for the utility model's first answer, if it gives none."""


current_work: ContextVar[Work | None] = ContextVar("memory_hardening.work", default=None)
