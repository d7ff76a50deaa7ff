"""The one place where attributes of the host are replaced and put back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import getattr_static, iscoroutinefunction
from threading import Lock
from typing import Any

from ..core.events import EventStream

Function = Callable[..., Any]
Wrapper = Callable[[Function], Function]


@dataclass(frozen=True, eq=False)
class Patch:
    name: str
    fault: str
    """What it mends, in a sentence."""
    owner: Callable[[], Any]
    """The live class or module. Asked at every sync, because the host rebuilds them."""
    wrappers: Mapping[str, Wrapper]
    """By attribute: given the next function inward, returns its replacement. A method gets `self` first.

    Empty for a patch that is a step inside another's wrapper.
    """
    unfit: Callable[[Any], str | None] = lambda owner: None
    """Given the owner, why to step aside: upstream has mended the fault, or changed the code."""
    enabled: Callable[[], bool] = lambda: True
    """Whether any scope wants it. A switch that differs by project is read by the wrapper, at each call."""
    optional: bool = False
    """It covers something that only some hosts have, so stepping aside is not worth reporting."""


class _Seam:
    """One replaced attribute. What the host holds is a fixed relay, so layers change without a gap."""

    def __init__(self, owner: Any, name: str) -> None:
        self.owner, self.name = owner, name
        self.patches: tuple[Patch, ...] = ()
        self._own = vars(owner).get(name)
        self._original = self._current = getattr(owner, name)

        def relay(*args: Any, **kwargs: Any) -> Any:
            return self._current(*args, **kwargs)

        async def async_relay(*args: Any, **kwargs: Any) -> Any:
            return await self._current(*args, **kwargs)

        installed = wraps(self._original)(async_relay if iscoroutinefunction(self._original) else relay)
        is_static = isinstance(getattr_static(owner, name), staticmethod | classmethod)
        self._installed = staticmethod(installed) if is_static else installed
        setattr(owner, name, self._installed)

    @property
    def on_top(self) -> bool:
        return vars(self.owner).get(self.name) is self._installed

    def layer(self, patches: tuple[Patch, ...]) -> None:
        if patches != self.patches:
            function = self._original
            for patch in patches:
                function = patch.wrappers[self.name](function)
            self._current, self.patches = function, patches

    def remove(self) -> None:
        if self._own is None:
            delattr(self.owner, self.name)
        else:
            setattr(self.owner, self.name, self._own)


class PatchRegistry:
    """Of two patches on one attribute, the later in the list is the outer."""

    def __init__(self, patches: Sequence[Patch], events: EventStream) -> None:
        self._patches = patches
        self._events = events
        self._lock = Lock()
        self._seams: dict[tuple[int, str], _Seam] = {}
        self._verdicts: dict[Patch, tuple[Any, str | None]] = {}
        self._status = dict.fromkeys(patches, "off")

    def sync(self, *, on: bool) -> None:
        """Make the host carry exactly the patches that are enabled and fit. Cheap when nothing changed."""
        with self._lock:
            wanted: dict[tuple[int, str], tuple[Patch, ...]] = {}
            # Replaced whole, because `is_applied` and `snapshot` read it without the lock.
            status = dict.fromkeys(self._patches, "error")
            for patch in self._patches:
                with self._events.contained(f"patch {patch.name}"):
                    owner, status[patch] = self._place(patch, on)
                    for name in patch.wrappers if status[patch] == "applied" else ():
                        key = (id(owner), name)
                        if key not in self._seams:
                            self._seams[key] = _Seam(owner, name)
                        wanted[key] = (*wanted.get(key, ()), patch)
            self._status = status
            for key, seam in list(self._seams.items()):
                # A class that the host has purged is still held by jobs under way: they keep their guards.
                purged = on and any(self._verdicts[patch][0] is not seam.owner for patch in seam.patches)
                if not purged:
                    seam.layer(wanted.get(key, ()))
                # Where another plugin has wrapped our relay it has to stay, passing calls straight through.
                if not seam.patches and seam.on_top:
                    seam.remove()
                if purged or (not seam.patches and vars(seam.owner).get(seam.name) is seam._own):
                    del self._seams[key]

    def is_applied(self, name: str) -> bool:
        return any(patch.name == name and status == "applied" for patch, status in self._status.items())

    def snapshot(self) -> dict[str, dict[str, Any]]:
        """Patches that share a name are one feature on several owners; one that is not applied speaks."""
        sections: dict[str, dict[str, Any]] = {}
        for patch, status in self._status.items():
            if not patch.optional and sections.get(patch.name, {}).get("status", "applied") == "applied":
                reason = self._verdicts[patch][1] if status == "stepped_aside" else None
                sections[patch.name] = {"status": status, "mends": patch.fault, "reason": reason}
        return sections

    def _place(self, patch: Patch, on: bool) -> tuple[Any, str]:
        if not (on and patch.enabled()):
            return None, "off"
        try:
            owner = patch.owner()
        except (ImportError, AttributeError) as error:
            self._verdicts[patch] = (None, f"this host lacks what it patches ({error})")
            return None, "stepped_aside"
        if self._verdicts.get(patch, (None,))[0] is not owner:
            missing = [name for name in patch.wrappers if not hasattr(owner, name)]
            self._verdicts[patch] = (
                owner,
                f"this host has no {missing[0]}" if missing else patch.unfit(owner),
            )
        return owner, "stepped_aside" if self._verdicts[patch][1] else "applied"
