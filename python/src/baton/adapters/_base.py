"""The adapter interface, and what the built-in adapters share."""

from __future__ import annotations

import copy
import gc
import types
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from .._errors import SetupError
from .._handlers import Handler
from .._values import Card

T = TypeVar("T")

#: An `input` or `output` of `adapt`, as its caller gave it.
Mapped = str | Callable[[Any], Any] | None


class Adapter(ABC):
    """Serves one kind of object. Only `matches`, `to_card` and `to_handler` must be written."""

    #: Whether the handler can take a reply to a question that an earlier process asked.
    resumes = False

    @abstractmethod
    def matches(self, obj: Any) -> bool:
        """Report whether obj is of this adapter's kind."""

    @abstractmethod
    def to_card(self, obj: Any) -> Card:
        """Return what obj says about itself."""

    @abstractmethod
    def to_handler(self, obj: Any) -> Handler:
        """Return what runs one conversation's tasks on obj, which is that conversation's own.

        The handler is written like a skill.
        """

    def copy(self, obj: Any) -> Any:
        """Return an object like obj that shares none of a conversation's state with it."""
        return copy.deepcopy(obj)

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:  # noqa: B027
        """Raise `SetupError` if obj, mapped this way, would ignore its tasks."""

    def to_input(self, obj: Any, key: str | None) -> Callable[[str], Any]:
        """Return what makes the handler's input from a task's text."""
        return lambda text: {key: text} if key else text

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        """Return what takes the answer from the handler's result, when no `output` says."""
        return lambda result: result


def lineage(obj: object) -> set[str]:
    """Return the packages that obj's class and its bases come from."""
    return {str(kind.__module__).partition(".")[0] for kind in type(obj).__mro__}


def copy_sharing(obj: T, shared: Callable[[object], bool]) -> T:
    """Return a deep copy of obj that shares the parts for which `shared` is true."""
    memo: dict[int, Any] = {}
    seen: set[int] = set()
    parts: list[object] = [obj]
    while parts:
        part = parts.pop()
        if id(part) in seen or isinstance(part, type | types.FunctionType | types.ModuleType):
            continue
        seen.add(id(part))
        if shared(part):
            memo[id(part)] = part
        else:
            parts += gc.get_referents(part)
    return copy.deepcopy(obj, memo)


def choose_key(what: str, option: str, keys: Collection[str], given: str | None) -> str:
    """Return the given key, or the only one. `what` is like "the graph's input keys"."""
    if given in keys or (given is None and len(keys) == 1):
        return given or next(iter(keys))
    problem = f"{given!r} is not among" if given else "cannot choose among"
    raise SetupError(
        f"{problem} {what} ({', '.join(sorted(keys)) or 'there are none'}): "
        f"give adapt() {option}=, with the key or a function"
    )


def refuse_key(obj: object, input: Mapped) -> None:
    if isinstance(input, str):
        raise SetupError(
            f"a {type(obj).__name__} takes a message, not keys: "
            "leave out input=, or give it a function"
        )


def needs_factory(why: str) -> SetupError:
    return SetupError(f"{why}: give adapt() factory=, a function that makes a new one")
