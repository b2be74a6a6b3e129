"""What an agent remembers of each conversation, within bounds."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections import OrderedDict, deque
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from ._errors import Failure
from ._values import Turn

if TYPE_CHECKING:
    from ._handlers import Handler

MAX_TURNS = 40
MAX_CHARACTERS = 100_000


class Conversation:
    """One caller's session with an agent. It is used only on the agent's event loop."""

    def __init__(self) -> None:
        self.history: deque[Turn] = deque(maxlen=MAX_TURNS)
        #: Runs an adapted object that is this conversation's own.
        self.handler: Handler | None = None
        self.tasks = 0
        self.used = time.monotonic()
        self._holder = ""
        self._paused: set[str] = set()
        self._changed = asyncio.Event()

    def remember(self, turns: list[Turn]) -> None:
        self.history.extend(turns)
        while sum(len(turn.text) for turn in self.history) > MAX_CHARACTERS:
            self.history.popleft()

    def set_paused(self, task: str, paused: bool) -> None:
        (self._paused.add if paused else self._paused.discard)(task)
        self._changed.set()

    @contextlib.asynccontextmanager
    async def turn(self, task: str) -> AsyncIterator[None]:
        """Hold the handler for one task at a time."""
        while self._holder:
            if self._holder in self._paused:
                raise Failure(
                    f"task {self._holder} of this session waits for a reply: "
                    "answer it or cancel it first, or use another session"
                )
            self._changed.clear()
            await self._changed.wait()
        self._holder = task
        try:
            yield
        except BaseException:
            # The object may be halfway through a step, or still running in its thread.
            self.handler = None
            raise
        finally:
            self._holder = ""
            self._changed.set()


class Conversations:
    """Forgets the conversations that have been idle too long, and the oldest of too many."""

    def __init__(self, limit: int, timeout: float) -> None:
        self.limit, self.timeout = limit, timeout
        self._busy: dict[str, Conversation] = {}
        self._idle: OrderedDict[str, Conversation] = OrderedDict()

    def enter(self, session: str) -> Conversation:
        self._prune()
        found = self._busy.get(session) or self._idle.pop(session, None) or Conversation()
        self._busy[session] = found
        found.tasks += 1
        return found

    def leave(self, session: str) -> None:
        conversation = self._busy[session]
        conversation.tasks -= 1
        if not conversation.tasks:
            conversation.used = time.monotonic()
            self._idle[session] = self._busy.pop(session)
            self._prune()

    def _prune(self) -> None:
        stale = time.monotonic() - self.timeout
        while self._idle and (
            len(self._idle) > self.limit or next(iter(self._idle.values())).used < stale
        ):
            self._idle.popitem(last=False)
