"""Keeps Hindsight's tool prompts out of the host's listing while no scope has Hindsight on.

Each prompt hides itself too, but finding that out takes the host a millisecond for each, twice a step.
"""

from collections.abc import Callable
from os import sep
from typing import Any

from .. import a0
from ..registry import Function, Patch

_OURS = f"{sep}{a0.NAME}{sep}prompts{sep}agent.system.tool.hindsight_"


def unlisted_unless(is_wanted: Callable[[], bool]) -> Patch:
    def unlisting(original: Function) -> Function:
        def list_files(*args: Any, **kwargs: Any) -> Any:
            found = original(*args, **kwargs)
            return found if is_wanted() else [path for path in found if _OURS not in str(path)]

        return list_files

    return Patch(
        "tool_prompts",
        "Each step reads the prompts of tools that are off.",
        lambda: a0.module("helpers.files"),
        {"get_unique_filenames_in_dirs": unlisting},
        optional=True,
    )
