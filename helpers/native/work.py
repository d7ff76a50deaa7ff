"""Marks what runs on behalf of a recall or a memorize job. The host's own calls carry no such mark."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from ..core.settings import Settings


@dataclass(eq=False)
class Work:
    scope: str
    settings: Settings
    utility_calls: int = 0


@dataclass(eq=False)
class RecallWork(Work):
    message: Any = None
    """The user's, as the host holds it."""
    history: Sequence[Any] = ()
    prepares_query: bool = False
    admitted: bool = False
    """It holds a permit, so its embedding calls need none of their own."""
    vectors: dict[str, list[float]] | None = None
    """By query, once a patch has asked for them to be kept."""
    fitted: dict[str, list[str]] = field(default_factory=dict)
    masked: dict[str, str] = field(default_factory=dict)
    question: str = ""
    """The message as it opens the host's query."""


current_work: ContextVar[Work | None] = ContextVar("memory_hardening.work", default=None)
