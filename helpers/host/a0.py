"""Agent Zero's modules, looked up by name at each use.

The host purges and re-imports `plugins.*` while it runs, so a module kept from an earlier import may be dead.
Two others, which it never purges and a turn needs dozens of times, are kept.
"""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

NAME = "memory_hardening"

Agent = Any
"""The host's `agent.Agent`."""


def module(name: str) -> Any:
    # import_module also waits for another thread's import of it to finish, which sys.modules would not.
    return import_module(name)


def memory() -> Any:
    return module("plugins._memory.helpers.memory")


def memory_class() -> Any:
    return memory().Memory


def consolidator() -> Any:
    return module("plugins._memory.helpers.memory_consolidation").MemoryConsolidator


@cache
def plugins() -> Any:
    return module("helpers.plugins")


def root() -> Path:
    return Path(module("helpers.files").get_abs_path(""))


@cache
def contexts() -> Any:
    return module("agent").AgentContext


def project_of(agent: Agent | None) -> str:
    return project_of_chat(agent.context) if agent else ""


def project_of_chat(chat: Any) -> str:
    return module("helpers.projects").get_context_project_name(chat) or ""


def secrets(agent: Agent | None = None) -> dict[str, str]:
    """Name to value, a project's over the global ones. Without `agent`, those of the chat that is running."""
    manager = module("helpers.secrets").get_secrets_manager(agent.context if agent else None)
    return dict(manager.load_secrets())


def loops() -> dict[str, Any]:
    """The host's long-lived event loops, by the name of their thread."""
    threads = module("helpers.defer").EventLoopThread._instances.copy()
    return {name: loop for name, thread in threads.items() if (loop := getattr(thread, "loop", None))}
