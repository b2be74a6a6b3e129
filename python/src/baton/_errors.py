"""The package's exceptions."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._values import Task


class BatonError(RuntimeError):
    """The base of every error that the package raises."""


class SetupError(BatonError):
    """An agent or client cannot start as it is. The message says what to change."""


class HubError(BatonError):
    """The hub refused a request, or could not be reached.

    `code` is the hub's own, such as "not_found" or "forbidden", or "unreachable".
    """

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class TaskError(BatonError):
    """A task was refused, failed, or has not got as far as an answer."""

    def __init__(self, task: Task) -> None:
        super().__init__(f"task {task.id} is {task.state}: {task.text or task.summary}")
        self.task = task


class Failure(BatonError):
    """Fails the current task with a reason that its caller may read.

    Of any other exception the caller learns only the type, since messages can hold secrets.
    """
