"""The recall area: which of the host's classes and functions it takes over."""

from collections.abc import Mapping, Sequence
from typing import Any

from ...core.events import Noted
from ...report.notices import Notices
from ...runtime import Runtime
from .. import a0
from ..area import Area, ExtensionGuard
from ..guards.loading import Loading
from ..hot_patches import HotPatches
from ..registry import Function, Patch
from ..scopes import Scopes
from .search import Searches
from .start import CLASS_NAME, RecallStart
from .wait import RecallWait

POINT = "message_loop_prompts_after"


class RecallArea(Area):
    def __init__(
        self, runtime: Runtime, scopes: Scopes, notices: Notices, patches: HotPatches, loading: Loading
    ) -> None:
        self._runtime = runtime
        self._searches = Searches(patches)
        self._start = RecallStart(runtime, scopes, patches, loading)
        self._wait = RecallWait(runtime, scopes, notices, patches)

    def patches(self) -> Sequence[Patch]:
        # Not extensions, because the host runs these points only for plugins that are on globally.
        stops = dict.fromkeys(("kill_process", "remove"), self._stop_chat)
        return (
            *self._searches.patches(),
            Patch("recall_reaper", "A recall outlives its chat.", a0.contexts, stops),
        )

    def extension_guards(self) -> Mapping[str, ExtensionGuard]:
        return {
            "monologue_start": self._start.guard_memory_init,
            POINT: lambda live: self._wait.guard_extension(self._start.guard_extension(live)),
        }

    def stop(self) -> None:
        self._runtime.watchdog.cancel_all()

    def on_turn(self, agent: a0.Agent) -> None:
        classes = a0.module("helpers.extension")._get_extension_classes(POINT, agent=agent)
        if not any(live.__name__ == CLASS_NAME for live in classes):
            error = f"The host runs no {CLASS_NAME} extension; is the Memory plugin off?"
            self._runtime.events.emit(
                Noted("recall_patch", {"last_status": "class_not_found", "last_error": error})
            )

    def _stop_chat(self, original: Function) -> Function:
        def stop_chat(*args: Any, **kwargs: Any) -> Any:
            chat = args[0] if args else kwargs.get("id")
            try:
                return original(*args, **kwargs)
            finally:  # The turn first, or it would go on to the chat model once its recall had ended.
                self._runtime.watchdog.reap(str(getattr(chat, "id", chat)))

        return stop_chat
