"""Runs guarded subclasses in place of the host's memory extensions.

The host executes extension files by path and rebuilds their classes at will, so the running class cannot be
imported, and a change made to it does not last. Swapping classes on their way out of the loader needs no
re-patching, leaves the host's own untouched, and lets each project have the plugin on or off.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from ..core.events import EventStream
from . import a0
from .area import ExtensionGuard
from .registry import Function, Patch
from .scopes import Scopes

GUARDED = "_memory_hardening_guarded"


def guard_live_extensions(
    scopes: Scopes, events: EventStream, by_area: Sequence[Mapping[str, ExtensionGuard]]
) -> Patch:
    points = {point for guards in by_area for point in guards}

    def guarded(point: str, live: type) -> type:
        # Kept on the class, so that it goes when the host drops the class.
        result: type
        owner, result = vars(live).get(GUARDED, (None, live))
        if owner is not scopes:
            result = live
            for guards in by_area:
                result = guards[point](result) if point in guards else result
            setattr(live, GUARDED, (scopes, result))
        return result

    def swap(original: Function) -> Function:
        def get_classes(extension_point: str, agent: a0.Agent | None = None, **kwargs: Any) -> Any:
            classes = original(extension_point, agent=agent, **kwargs)
            if extension_point in points:
                with events.contained("live_extensions"):
                    if scopes.settings_for(agent):
                        return [guarded(extension_point, live) for live in classes]
            return classes

        return get_classes

    return Patch(
        "live_extensions",
        "Recall and memorize run with no deadline, and their errors end the turn.",
        lambda: a0.module("helpers.extension"),
        {"_get_extension_classes": swap},
    )


def subclass(live: type, **methods: Function) -> type:
    """`live` with some methods replaced, under its own name: the host and other plugins go by that."""
    return type(live.__name__, (live,), {"__module__": live.__module__, **methods})
