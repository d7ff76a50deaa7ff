"""What every hot patch shares: its declaration, its switch and its counters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from inspect import getsource, unwrap
from typing import TYPE_CHECKING, Any, ClassVar

from ...core.events import Counted
from ...core.features import patches
from ...core.settings import Settings
from .. import a0
from ..registry import Function, Patch, Wrapper

if TYPE_CHECKING:
    from ...app.plugin import Plugin

FEATURES = {feature.id: feature for feature in patches.FEATURES}

Unfit = Callable[[Any], str | None]


def _fits(owner: Any) -> None:
    return None


class Mend(ABC):
    name: ClassVar[str]

    def __init__(self, plugin: "Plugin") -> None:
        self.plugin = plugin
        self._switch = f"{self.name}_enabled"

    @abstractmethod
    def patches(self) -> Sequence[Patch]: ...

    @property
    def settings(self) -> Settings:
        """The caller's."""
        return self.plugin.guards.loading.caller_settings() or self.plugin.runtime.settings()

    @property
    def is_on(self) -> bool:
        """For the chat that is calling: each project has its own switches."""
        settings = self.plugin.guards.loading.caller_settings()
        return bool(settings and getattr(settings, self._switch))

    def count(self, counter: str = "acted", amount: int = 1) -> None:
        if amount:
            self.plugin.events.emit(Counted(f"patches.{self.name}", counter, amount))

    def patch(
        self, owner: Callable[[], Any], unfit: Unfit = _fits, *, optional: bool = False, **wrappers: Wrapper
    ) -> Patch:
        gated = {attribute: self._gated(wrapper) for attribute, wrapper in wrappers.items()}
        enabled = partial(self.plugin.is_on_anywhere, self._switch)
        return Patch(self.name, FEATURES[self.name].purpose, owner, gated, unfit, enabled, optional)

    def search_patches(self, wrapper: Wrapper, unfit: Unfit = _fits) -> Sequence[Patch]:
        """The same wrapper on both searches. Older hosts have no scored one."""
        return (
            self.patch(memory_class, unfit, search_similarity_threshold=wrapper),
            self.patch(memory_class, unfit, optional=True, search_similarity_threshold_with_scores=wrapper),
        )

    def _gated(self, wrapper: Wrapper) -> Wrapper:
        def gated(original: Function) -> Function:
            mended = wrapper(original)
            return lambda *args, **kwargs: (mended if self.is_on else original)(*args, **kwargs)

        return gated


def memory_class() -> Any:
    return a0.memory().Memory


def has_ledger(db: Any) -> bool:
    return hasattr(db, "asearch_exact")


def mended_if(attribute: str, sign: str) -> Unfit:
    """Upstream has mended a fault when the host's own `attribute` has come to contain `sign`."""

    def unfit(owner: Any) -> str | None:
        try:
            source = getsource(unwrap(getattr(owner, attribute)))
        except OSError:
            return None
        return f"the host's {attribute} has mended this itself" if sign in source else None

    return unfit
