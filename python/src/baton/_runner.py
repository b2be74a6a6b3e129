"""Runs an agent's tasks on its event loop: starts, pauses, resumes and cancels them."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections import OrderedDict
from collections.abc import Mapping
from concurrent.futures import Future, InvalidStateError
from dataclasses import dataclass, field

from . import _wire
from ._calls import PARENT
from ._context import CURRENT, FORGOTTEN, Context
from ._conversations import Conversations
from ._errors import Failure, TaskError
from ._handlers import Handler, as_text, invoke
from ._link import Link
from ._values import Turn

log = logging.getLogger("baton")


@dataclass
class _Run:
    context: Context
    work: asyncio.Task[None]
    #: The questions that wait for replies. The caller is shown one at a time.
    questions: list[tuple[str, Future[str]]] = field(default_factory=list)


class Runner:
    def __init__(
        self, handlers: Mapping[str, Handler], conversations: Conversations, *, resumes: bool
    ) -> None:
        self._handlers, self._conversations, self._resumes = handlers, conversations, resumes
        self._loop = asyncio.get_running_loop()
        self._runs: dict[str, _Run] = {}
        # Paused runs, oldest first, each with the timer that gives up on it.
        self._paused: OrderedDict[str, asyncio.TimerHandle] = OrderedDict()

    def receive(self, link: Link, delivery: _wire.Delivery) -> None:
        if delivery.is_reply and delivery.task in self._paused:
            self._resume(self._runs[delivery.task], delivery)
            return
        self.cancel(delivery.task)
        conversation = self._conversations.enter(delivery.session)
        context = Context(delivery, link, conversation, self._ask)
        run = _Run(context, self._loop.create_task(self._work(context)))
        run.work.add_done_callback(lambda _: self._finish(run))
        self._runs[delivery.task] = run

    def cancel(self, task: str) -> None:
        if run := self._runs.pop(task, None):
            self._end(run)
            run.work.cancel()

    async def stop(self) -> None:
        """Give up on every run. One that was under way may or may not have had its effect."""
        runs = list(self._runs.values())
        for run in runs:
            stopped = _wire.status("failed", "the agent stopped while it was working on the task")
            run.context._report("task.complete", stopped | {"outcome": "unknown"})
            self.cancel(run.context.task_id)
        if runs:
            await asyncio.wait([run.work for run in runs], timeout=2)

    async def _work(self, context: Context) -> None:
        CURRENT.set(context)
        PARENT.set((context._link.url, context._network.token))
        try:
            answer = await self._answer(context)
            await self._complete(context, "completed", answer)
            context._conversation.remember([*context._said, Turn("agent", answer)])
        except (Failure, TaskError) as error:
            log.warning("task %s failed: %s", context.task_id, error)
            await self._complete(context, "failed", str(error))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if not context._over:
                log.exception("task %s failed", context.task_id)
                reason = f"the agent raised {type(error).__name__}; its log has the details"
                await self._complete(context, "failed", reason)

    async def _complete(self, context: Context, state: str, text: str) -> None:
        if context._waiting:
            # The skill gave up on its question, but the hub takes no ending until the reply.
            reply: Future[str] = Future()
            self._runs[context.task_id].questions[:] = [("", reply)]
            await asyncio.wrap_future(reply)
        context._report("task.complete", _wire.status(state, text))

    async def _answer(self, context: Context) -> str:
        if context.is_reply and not self._resumes:
            raise Failure(FORGOTTEN)
        context.skill = context.skill or next(iter(self._handlers))
        if context.skill not in self._handlers:
            raise Failure(f"the agent has no skill {context.skill!r}")
        answer = as_text(await invoke(self._handlers[context.skill], context.message, context))
        if not answer.strip() and not context._attached:
            raise Failure("the agent finished without giving an answer")
        return answer

    def _finish(self, run: _Run) -> None:
        if self._runs.get(run.context.task_id) is run:
            self._end(self._runs.pop(run.context.task_id))
        self._conversations.leave(run.context.session_id)

    def _end(self, run: _Run) -> None:
        run.context._over = True
        self._unpause(run)
        for _, reply in run.questions:
            reply.cancel()

    def _ask(self, context: Context, question: str) -> Future[str]:
        """Queue a question. Unlike the other methods, this one is called from any thread."""
        # A question that cannot be sent is the asker's error.
        _wire.frame("task.complete", _wire.status("input-required", question))
        reply: Future[str] = Future()

        def queue() -> None:
            if context._over:
                reply.cancel()
                return
            run = self._runs[context.task_id]
            run.questions.append((question, reply))
            if not context._waiting:
                self._pause(run)

        self._loop.call_soon_threadsafe(queue)
        return reply

    def _pause(self, run: _Run) -> None:
        context, question = run.context, run.questions[0][0]
        context._report("task.complete", _wire.status("input-required", question))
        context._said.append(Turn("agent", question))
        context._waiting = True
        context._conversation.set_paused(context.task_id, True)
        timeout = self._conversations.timeout
        self._paused[context.task_id] = self._loop.call_later(timeout, self.cancel, context.task_id)
        if len(self._paused) > self._conversations.limit:
            self.cancel(next(iter(self._paused)))

    def _unpause(self, run: _Run) -> None:
        if timer := self._paused.pop(run.context.task_id, None):
            timer.cancel()
        run.context._waiting = False
        run.context._conversation.set_paused(run.context.task_id, False)

    def _resume(self, run: _Run, delivery: _wire.Delivery) -> None:
        run.context._delivery = delivery
        run.context._said.append(Turn("user", delivery.text))
        self._unpause(run)
        with contextlib.suppress(InvalidStateError):  # the asker has stopped waiting
            run.questions.pop(0)[1].set_result(delivery.text)
        if run.questions:
            self._pause(run)
