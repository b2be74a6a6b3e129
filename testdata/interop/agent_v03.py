"""A test agent on the official Python SDK for A2A 0.3."""

import asyncio
import base64

from a2a.grpc import a2a_pb2_grpc
from a2a.server.agent_execution import AgentExecutor
from a2a.server.apps import A2ARESTFastAPIApplication, A2AStarletteApplication
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, DataPart, FilePart, FileWithBytes, FileWithUri, Part, TextPart
from a2a.utils import new_agent_text_message, new_task
from harness import FILE_BYTES, Harness, act


class Turn:
    def __init__(self, context, queue):
        self.context, self.queue = context, queue
        self.message, self.text = context.message, context.get_user_input()
        self.is_reply = context.current_task is not None
        self.updater = TaskUpdater(queue, context.task_id, context.context_id)

    def text_part(self, text):
        return Part(TextPart(text=text))

    def metadata_part(self):
        return Part(DataPart(data=self.message.metadata))

    def files(self):
        report = FileWithBytes(
            bytes=base64.b64encode(FILE_BYTES).decode(),
            name="report.bin",
            mime_type="application/octet-stream",
        )
        chart = FileWithUri(
            uri="https://example.com/chart.png", name="chart.png", mime_type="image/png"
        )
        return [
            Part(FilePart(file=report, metadata={"page": "1"})),
            Part(FilePart(file=chart)),
            Part(DataPart(data={"total": "42"}, metadata={"unit": "EUR"})),
        ]

    async def submit(self):
        await self.queue.enqueue_event(new_task(self.message))

    async def say(self, text):
        await self.queue.enqueue_event(new_agent_text_message(text, self.context.context_id))

    async def ask(self, message):
        await self.updater.requires_input(message, final=True)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        await act(Turn(context, event_queue))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def main():
    harness = Harness()
    interfaces = [{"url": url, "transport": binding} for binding, url in harness.addresses.items()]
    card = AgentCard(
        **harness.card_fields(),
        url=interfaces[0]["url"],
        preferred_transport=interfaces[0]["transport"],
        additional_interfaces=interfaces,
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore())
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(card, handler), harness.grpc)
    app = A2AStarletteApplication(card, handler).build()
    app.mount("/rest", A2ARESTFastAPIApplication(card, handler).build())
    await harness.serve(app)


asyncio.run(main())
