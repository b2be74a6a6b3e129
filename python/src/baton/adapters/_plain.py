"""Adapters for callables, and for objects with run, invoke or kickoff."""

from __future__ import annotations

import copy
import functools
import inspect
from typing import Any

from .._handlers import Handler
from .._values import Card
from ._base import Adapter

_METHODS = ("run", "invoke", "kickoff")
_STOCK_NAMES = {"<lambda>", "main", "handler", "__call__", *_METHODS}


def _card(obj: Any) -> Card:
    while isinstance(obj, functools.partial):
        obj = obj.func
    names = (getattr(obj, key, None) for key in ("name", "__name__"))
    name = next((n for n in names if isinstance(n, str) and n not in _STOCK_NAMES), "")
    description = getattr(obj, "description", None)
    if not isinstance(description, str):
        description = inspect.cleandoc(obj.__doc__ or "").partition("\n\n")[0]
    return Card(name, " ".join(description.split()))


class MethodAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return any(callable(getattr(obj, name, None)) for name in _METHODS)

    def to_card(self, obj: Any) -> Card:
        return _card(obj)

    def to_handler(self, obj: Any) -> Handler:
        methods: list[Handler] = [getattr(obj, name) for name in _METHODS if hasattr(obj, name)]
        return next(filter(callable, methods))


class CallableAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return callable(obj)

    def to_card(self, obj: Any) -> Card:
        return _card(obj)

    def copy(self, obj: Any) -> Any:
        # A partial's arguments are what its author chose to share, as a closure's are.
        return obj if isinstance(obj, functools.partial) else copy.deepcopy(obj)

    def to_handler(self, obj: Handler) -> Handler:
        return obj
