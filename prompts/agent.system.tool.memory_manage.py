from typing import Any

from helpers.files import VariablesPlugin
from usr.plugins.memory_hardening.helpers.host import entry


class OfferManage(VariablesPlugin):
    def get_variables(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        variables = {"offered": False}
        entry.dispatch("manage_prompt", kwargs.get("_agent"), variables=variables)
        return variables
