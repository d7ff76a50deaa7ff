"""Marks what runs on behalf of a recall or a memorize job. The host's own calls carry no such mark."""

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
    question: str = ""
    prepares_query: bool = False
    admitted: bool = False
    """It holds a permit, so its embedding calls need none of their own."""
    vectors: dict[tuple[Any, str], list[float]] = field(default_factory=dict)


current_work: ContextVar[Work | None] = ContextVar("memory_hardening.work", default=None)
