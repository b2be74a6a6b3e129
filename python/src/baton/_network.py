"""An agent's calls to other agents."""

from __future__ import annotations

import asyncio
import concurrent.futures
import logging
from dataclasses import dataclass

from . import _calls
from ._errors import HubError, TaskError
from ._link import Link
from ._threads import wait_for
from ._values import Json, Match, Task

log = logging.getLogger("baton")

SEARCH_TIMEOUT = 30.0
_SEARCH_ERRORS = (HubError, asyncio.TimeoutError, concurrent.futures.TimeoutError)


@dataclass(frozen=True)
class Network:
    link: Link | None
    #: Links what is delegated to the task that came with it.
    token: str = ""

    async def search(self, query: str, limit: int) -> list[Match]:
        try:
            searching = asyncio.wrap_future(self._search(query, limit))
            return await asyncio.wait_for(searching, SEARCH_TIMEOUT)
        except _SEARCH_ERRORS as error:
            return _nothing_found(error)

    def search_sync(self, query: str, limit: int) -> list[Match]:
        try:
            return wait_for(self._search(query, limit), SEARCH_TIMEOUT)
        except _SEARCH_ERRORS as error:
            return _nothing_found(error)

    async def delegate(self, handoff: Json, reply_to: Task | str | None) -> Task:
        return _usable(await asyncio.wrap_future(self._send(handoff, reply_to)))

    def delegate_sync(self, handoff: Json, reply_to: Task | str | None) -> Task:
        return _usable(wait_for(self._send(handoff, reply_to)))

    def _search(self, query: str, limit: int) -> concurrent.futures.Future[list[Match]]:
        if self.link is None or not self.link.connected:
            raise HubError("unreachable", "the agent is not connected")
        return self.link.request(_calls.search(query, limit))

    def _send(self, handoff: Json, reply_to: Task | str | None) -> concurrent.futures.Future[Task]:
        if self.link is None:
            raise HubError("unreachable", "an agent can delegate only while it runs")
        call = _calls.send(handoff, wait=True, token=self.token, reply_to=reply_to)
        return self.link.request(call, until=lambda task: task.state != "awaiting-approval")


def _nothing_found(error: Exception) -> list[Match]:
    log.warning("search found nothing: %s", str(error) or f"no answer in {SEARCH_TIMEOUT:g} s")
    return []


def _usable(task: Task) -> Task:
    if task.state not in ("completed", "input-required"):
        raise TaskError(task)
    return task
