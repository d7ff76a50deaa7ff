"""Who is using memory right now. The host's `Memory` does not know, and each project has its own settings."""

from contextvars import ContextVar

from ..core.settings import Settings
from ..guards.work import current_work
from . import a0
from .scopes import Scopes

calling_agent: ContextVar[a0.Agent | None] = ContextVar("memory_hardening.caller", default=None)


def caller_settings(scopes: Scopes) -> Settings | None:
    """None where the plugin is off for the caller."""
    if work := current_work.get():
        return work.settings
    return scopes.settings_for(calling_agent.get()) if scopes.running else None
