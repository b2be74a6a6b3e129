"""Calling the hub with the official Python SDK, a2a-sdk 1.x."""

from contextlib import asynccontextmanager

import httpx
from a2a.client import ClientConfig, ClientFactory
from a2a.helpers import new_text_message
from a2a.types import (
    CancelTaskRequest,
    GetTaskRequest,
    Role,
    SendMessageRequest,
    TaskState,
)


@asynccontextmanager
async def connect(url, key, streaming=True):
    # A stream carries heartbeats. A blocking call is silent until the task is done.
    timeout = httpx.Timeout(5, read=5 if streaming else None)
    async with httpx.AsyncClient(
        headers={"Authorization": f"Bearer {key}"}, timeout=timeout
    ) as http:
        config = ClientConfig(httpx_client=http, streaming=streaming)
        yield await ClientFactory(config).create_from_url(url)


def request(text):
    return SendMessageRequest(message=new_text_message(text, role=Role.ROLE_USER))


def answer(status, artifacts):
    if status.state != TaskState.TASK_STATE_COMPLETED:
        reason = "".join(part.text for part in status.message.parts)
        raise RuntimeError(f"{TaskState.Name(status.state)}: {reason}")
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


async def ask(url, key, text):
    """Streams a task, and returns its answer."""
    artifacts = {}
    async with connect(url, key) as client:
        async for event in client.send_message(request(text)):
            if event.HasField("artifact_update"):
                chunk = event.artifact_update.artifact
                if event.artifact_update.append:
                    artifacts[chunk.artifact_id].parts.extend(chunk.parts)
                else:
                    artifacts[chunk.artifact_id] = chunk
            elif event.HasField("status_update"):
                status = event.status_update.status
    return answer(status, artifacts.values())


async def send(url, key, text):
    """Sends a task, waits for it, and returns its answer."""
    async with connect(url, key, streaming=False) as client:
        (event,) = [event async for event in client.send_message(request(text))]
    return answer(event.task.status, event.task.artifacts)


async def start(url, key, text):
    """Sends a task without waiting, and returns its id."""
    sending = request(text)
    sending.configuration.return_immediately = True
    async with connect(url, key, streaming=False) as client:
        (event,) = [event async for event in client.send_message(sending)]
    return event.task.id


async def get(url, key, task_id):
    async with connect(url, key) as client:
        task = await client.get_task(GetTaskRequest(id=task_id))
    return answer(task.status, task.artifacts)


async def cancel(url, key, task_id):
    async with connect(url, key) as client:
        task = await client.cancel_task(CancelTaskRequest(id=task_id))
    return TaskState.Name(task.status.state)
