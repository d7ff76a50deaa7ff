from typing import Any

from helpers.extension import Extension

FUNCTIONS = "a0_responses_function_tools"


class WithholdHindsightTools(Extension):
    """The host makes a native function of every tool prompt, even of one that is hidden and so is empty."""

    def execute(self, call_data: dict[str, Any], **kwargs: Any) -> None:
        if functions := call_data.get(FUNCTIONS):
            call_data[FUNCTIONS] = [function for function in functions if not _is_hidden(function)]


def _is_hidden(function: dict[str, Any]) -> bool:
    name = str(function.get("name"))
    return name.startswith("hindsight_") and function.get("description") in ("", name)
