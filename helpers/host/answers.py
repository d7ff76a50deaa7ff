"""The one shape of a route's answer: `ok` and the result, or `ok: false` and an error for the user."""

from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec

from ..core.outcomes import PlainError

P = ParamSpec("P")
Answer = dict[str, Any]


def answering(handler: Callable[P, Awaitable[Any]]) -> Callable[P, Awaitable[Any]]:
    async def answer(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            result = await handler(*args, **kwargs)
        except PlainError as error:
            return {"ok": False, "error": str(error)}
        return {"ok": True, **result} if isinstance(result, dict) else result

    return answer
