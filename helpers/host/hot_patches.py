"""The hot patches: each one's row in `stats`, and which of them apply to the caller."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from .. import steps
from ..core.features.patches import FEATURES
from ..core.settings import Settings
from ..runtime import Runtime
from ..store.protocol import NativeStore
from . import a0, upstream
from .callers import caller_settings
from .registry import Function, Patch, Wrapper
from .scopes import Scopes
from .secrets import StoreSecrets

PURPOSES = {feature.id: feature.purpose for feature in FEATURES}
SWITCHES = {name: f"{name}_enabled" for name in PURPOSES}


class HotPatches:
    def __init__(
        self, runtime: Runtime, scopes: Scopes, rerank: steps.Rerank, pinned: Callable[[str], Collection[str]]
    ) -> None:
        self._runtime, self._scopes, self._rerank, self._pinned = runtime, scopes, rerank, pinned
        self.secrets = StoreSecrets()
        self.count = partial(steps.count, runtime.events)
        self.stepped_aside: dict[str, str | None] = {}
        """By patch, what the host was last found to have mended itself."""

    def rows(self) -> list[Patch]:
        """One for each. Most are steps of a pipeline, and wrap no function of their own."""
        return [
            Patch(name, purpose, a0.memory_class, {}, partial(self._unfit, name), self._wanted(name))
            for name, purpose in PURPOSES.items()
        ]

    def wrap(self, name: str, owner: Callable[[], Any], optional: bool = False, **wrappers: Wrapper) -> Patch:
        """For a host function that only this patch needs. Callers who have it off get the host's own."""

        def switched(wrapper: Wrapper, original: Function) -> Function:
            patched = wrapper(original)
            return lambda *args, **kwargs: (patched if self.is_on(name) else original)(*args, **kwargs)

        gated = {attribute: partial(switched, wrapper) for attribute, wrapper in wrappers.items()}
        return Patch(name, PURPOSES[name], owner, gated, enabled=self._wanted(name), optional=optional)

    def settings(self) -> Settings | None:
        """The caller's. None where the plugin is off for them."""
        return caller_settings(self._scopes)

    def is_on(self, name: str) -> bool:
        return name in self.active(self.settings())

    def active(self, settings: Settings | None) -> frozenset[str]:
        values, aside = vars(settings) if settings else {}, self.stepped_aside
        return frozenset(name for name, key in SWITCHES.items() if values.get(key) and not aside.get(name))

    def ports(self, store: NativeStore, settings: Settings | None) -> steps.Ports:
        return steps.Ports(
            store,
            settings or self._runtime.settings(),
            self.active(settings),
            self._runtime.events,
            partial(self.secrets.of, store.name),
            partial(self._runtime.bulkhead.run, "redaction", store.name),
            rerank=self._rerank,
            pinned=partial(self._pinned, store.name),
        )

    def _wanted(self, name: str) -> Callable[[], bool]:
        return partial(self._scopes.is_on_anywhere, SWITCHES[name])

    def _unfit(self, name: str, memory_class: Any) -> str | None:
        reason = self.stepped_aside[name] = upstream.why_unneeded(name, memory_class)
        return reason
