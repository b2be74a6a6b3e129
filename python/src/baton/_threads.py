"""Runs blocking code away from the event loop, without losing the current task."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class ContextExecutor(ThreadPoolExecutor):
    """An executor that carries context variables, as `loop.run_in_executor` does not.

    AutoGen runs sync tools that way. It has many threads because a tool that delegates holds one
    until the answer comes, perhaps from a tool in this same process.
    """

    def __init__(self) -> None:
        super().__init__(max_workers=1024, thread_name_prefix="baton")

    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        return super().submit(contextvars.copy_context().run, fn, *args, **kwargs)


async def in_thread(fn: Callable[..., T], *args: Any) -> T:
    """Run fn in a daemon thread, so that code which never returns cannot keep the process."""
    future: Future[T] = Future()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(fn(*args))
            except StopIteration as error:
                # An asyncio future refuses this one, and would never wake.
                future.set_exception(RuntimeError(repr(error)))
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return await asyncio.wrap_future(future)


async def in_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine in another thread's event loop, and pass a cancellation on to it."""
    unwanted: Future[None] = Future()

    async def main() -> T:
        loop, task = asyncio.get_running_loop(), asyncio.ensure_future(work)
        loop.set_default_executor(ContextExecutor())

        def cancel(_: object) -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(task.cancel)

        unwanted.add_done_callback(cancel)
        return await task

    try:
        return await in_thread(asyncio.run, main())
    finally:
        unwanted.set_result(None)


def wait_for(future: Future[T], timeout: float | None = None) -> T:
    """Block for a result. A cancellation is asyncio's, which `except Exception` lets through."""
    try:
        return future.result(timeout)
    except CancelledError:
        raise asyncio.CancelledError from None
    finally:
        future.cancel()


async def first_of(*work: Any) -> None:
    """Run coroutines until one ends, and raise what it raised."""
    tasks = {asyncio.ensure_future(coroutine) for coroutine in work}
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        await cancel_all(tasks)


async def cancel_all(tasks: set[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
