"""The one shape of a route's answer: `ok` and the result, or `ok: false` and an error for the user."""

from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec, TypeVar

from pydantic import BaseModel, ValidationError

from ..core.outcomes import PlainError

P = ParamSpec("P")
Request = TypeVar("Request", bound=BaseModel)
Answer = dict[str, Any]


def parsed(shape: type[Request], body: object) -> Request:
    try:
        return shape.model_validate(body)
    except ValidationError as error:
        first = error.errors()[0]
        raise PlainError(f"{'.'.join(map(str, first['loc'])) or 'request'}: {first['msg']}") from None


def answering(handler: Callable[P, Awaitable[Any]]) -> Callable[P, Awaitable[Any]]:
    async def answer(*args: P.args, **kwargs: P.kwargs) -> Any:
        try:
            result = await handler(*args, **kwargs)
        except PlainError as error:
            return {"ok": False, "error": str(error)}
        return {"ok": True, **result} if isinstance(result, dict) else result

    return answer
