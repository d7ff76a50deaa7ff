from collections.abc import Awaitable
from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class InjectPins(Extension):
    """Just after the host starts its recall, so that a wait for pins runs within that deadline."""

    def execute(self, loop_data: Any, **kwargs: Any) -> Awaitable[None] | None:
        return entry.dispatch("pins", self.agent, loop_data=loop_data)
