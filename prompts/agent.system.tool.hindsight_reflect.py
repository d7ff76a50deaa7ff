from typing import Any

from helpers.files import VariablesPlugin
from usr.plugins.memory_hardening.helpers.host import entry


class OfferReflect(VariablesPlugin):
    def get_variables(self, *args: Any, **kwargs: Any) -> dict[str, Any]:
        return {"offered": bool(entry.call("hindsight.offers", kwargs.get("_agent"), "hindsight_reflect"))}
