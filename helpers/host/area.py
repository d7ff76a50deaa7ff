"""The shape of one area of the plugin: the guards, the stores, the hot patches or Hindsight."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .registry import Patch

ExtensionGuard = Callable[[type], type]
"""Given one of the host's live extension classes, returns it or a subclass to run in its place."""


class Area:
    """Built once and kept while the plugin is off, so building starts no thread and touches no file.

    Besides these methods an area may have `on_<event>(agent, **kwargs)`, plain or async, which
    `entry.dispatch` calls for chats in which the plugin is on.
    """

    def patches(self) -> Sequence[Patch]:
        return ()

    def extension_guards(self) -> Mapping[str, ExtensionGuard]:
        """By extension point."""
        return {}

    def start(self) -> None:
        """The patches are in place. May run on a host event loop, so it must not block."""

    def tick(self) -> None:
        """Once a second, on a thread that all areas share: hand long work to another."""

    def stop(self) -> None:
        """The patches are still in place. Never runs on a chat's loop, so it may block to finish writes."""

    def stats(self) -> dict[str, Any]:
        """Top-level sections, from memory alone. `Counted` and `Noted` events are laid over them."""
        return {}
