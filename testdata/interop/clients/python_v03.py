"""Calling the hub with the official Python SDK, a2a-sdk 0.3."""

from contextlib import asynccontextmanager

import httpx
from a2a.client import ClientConfig, ClientFactory, create_text_message_object
from a2a.types import TaskIdParams, TaskQueryParams, TaskState
from a2a.utils import get_message_text, get_text_parts


@asynccontextmanager
async def connect(url, key, streaming=True, polling=False):
    # A stream carries heartbeats. A blocking call is silent until the task is done.
    timeout = httpx.Timeout(5, read=5 if streaming else None)
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key}"}, timeout=timeout
    ) as http:
        config = ClientConfig(httpx_client=http, streaming=streaming, polling=polling)
        yield await ClientFactory.connect(url, client_config=config)


async def run(url, key, text, **mode):
    message = create_text_message_object(content=text)
    async with connect(url, key, **mode) as client:
        tasks = [task async for task, _ in client.send_message(message)]
    return tasks[-1]


def answer(task):
    if task.status.state != TaskState.completed:
        reason = get_message_text(task.status.message) if task.status.message else ""
        raise RuntimeError(f"{task.status.state.value}: {reason}")
    return "".join(text for a in task.artifacts or [] for text in get_text_parts(a.parts))


async def ask(url, key, text):
    """Streams a task, and returns its answer."""
    return answer(await run(url, key, text))


async def send(url, key, text):
    """Sends a task, waits for it, and returns its answer."""
    return answer(await run(url, key, text, streaming=False))


async def start(url, key, text):
    """Sends a task without waiting, and returns its id."""
    return (await run(url, key, text, streaming=False, polling=True)).id


async def get(url, key, task_id):
    async with connect(url, key) as client:
        return answer(await client.get_task(TaskQueryParams(id=task_id)))


async def cancel(url, key, task_id):
    async with connect(url, key) as client:
        return (await client.cancel_task(TaskIdParams(id=task_id))).status.state.value
