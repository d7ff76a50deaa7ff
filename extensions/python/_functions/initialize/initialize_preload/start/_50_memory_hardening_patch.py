from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class PatchBeforePreload(Extension):
    """The host's preload builds the local model, and has to take turns with our warm-up."""

    def execute(self, **kwargs: Any) -> None:
        entry.call("patch_only")
