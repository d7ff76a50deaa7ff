from typing import Any

from helpers.extension import Extension
from usr.plugins.memory_hardening.helpers.host import entry


class BeginTurn(Extension):
    def execute(self, **kwargs: Any) -> None:
        entry.call("begin_turn", self.agent)
        entry.dispatch("turn", self.agent)
