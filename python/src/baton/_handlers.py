"""Calls a handler of any shape, and reads what it gives as an answer."""

from __future__ import annotations

import dataclasses
import inspect
import json
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ._errors import Failure, SetupError
from ._threads import in_thread

if TYPE_CHECKING:
    from ._context import Context

#: Takes the message and, if it has a second required parameter, the context. It returns the answer
#: or yields it in pieces, and may be async.
Handler = Callable[..., Any]


def takes_context(handler: Handler) -> bool:
    """Report whether a handler wants the context, and refuse one that cannot take a task."""
    try:
        signature = inspect.signature(handler)
    except ValueError:
        return False  # a built-in
    optional = [p for p in list(signature.parameters)[1:2] if p in ("context", "ctx")]
    for count in (2, 1) if optional else (1, 2):
        try:
            signature.bind(*[None] * count)
        except TypeError:
            continue
        return count == 2
    name = getattr(handler, "__qualname__", type(handler).__name__)
    raise SetupError(
        f"{name}({', '.join(signature.parameters)}) cannot be given a task: "
        "it should take (message) or (message, context)"
    )


async def invoke(handler: Handler, message: Any, context: Context) -> Any:
    """Return a handler's result. What it yields is streamed, and joined to make the result."""
    args = (message, context) if takes_context(handler) else (message,)
    if inspect.iscoroutinefunction(handler) or inspect.isasyncgenfunction(handler):
        result = handler(*args)
    else:
        result = await in_thread(handler, *args)
    if inspect.isawaitable(result):
        result = await result
    if isinstance(result, AsyncIterator):
        return "".join([_streamed(piece, context) async for piece in result])
    if isinstance(result, Iterator):
        return await in_thread("".join, (_streamed(piece, context) for piece in result))
    return result


def _streamed(piece: object, context: Context) -> str:
    if not isinstance(piece, str):
        raise Failure(f"the agent yielded a {type(piece).__name__}, and only text can be streamed")
    context.raise_if_cancelled()
    context.stream(piece)
    return piece


def as_text(value: object) -> str:
    """Return text as it is and data as JSON. An object's repr is never an answer."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=_as_data)


def _as_data(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {f.name: getattr(value, f.name) for f in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "isoformat"):
        return value.isoformat()
    raise Failure(
        f"the agent's result holds a {type(value).__name__}, which is neither text nor data: "
        "its author can return a string, or give adapt() an output="
    )
