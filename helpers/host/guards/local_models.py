"""Lets one local embedding model be built at a time.

While transformers builds a model it replaces a method of every torch module. Two builds that overlap leave
the replacement behind, and from then on no model loads until a restart.
"""

from threading import Lock
from typing import Any

from .. import a0
from ..registry import Function, Patch


def one_build_at_a_time() -> Patch:
    building = Lock()

    def taking_turns(original: Function) -> Function:
        def build(*args: Any, **kwargs: Any) -> None:
            with building:
                original(*args, **kwargs)

        return build

    return Patch(
        "local_model_lock",
        "Two local models that load at once break each other, and every later one.",
        lambda: a0.module("models").LocalSentenceTransformerWrapper,
        {"__init__": taking_turns},
        optional=True,
    )
