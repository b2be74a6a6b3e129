"""A test agent on the official Python SDK for A2A 1.0."""

import asyncio

from a2a.helpers import new_data_part, new_task_from_user_message, new_text_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler, GrpcHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCard, Part, a2a_pb2_grpc
from google.protobuf.json_format import MessageToDict
from harness import FILE_BYTES, Harness, act
from starlette.applications import Starlette


class Turn:
    def __init__(self, context, queue):
        self.context, self.queue = context, queue
        self.message, self.text = context.message, context.get_user_input()
        self.is_reply = context.current_task is not None
        self.updater = TaskUpdater(queue, context.task_id, context.context_id)

    def text_part(self, text):
        return Part(text=text)

    def metadata_part(self):
        return new_data_part(MessageToDict(self.message.metadata))

    def files(self):
        data = new_data_part({"total": "42"})
        data.metadata.update({"unit": "EUR"})
        return [
            Part(
                raw=FILE_BYTES,
                filename="report.bin",
                media_type="application/octet-stream",
                metadata={"page": "1"},
            ),
            Part(url="https://example.com/chart.png", filename="chart.png", media_type="image/png"),
            data,
        ]

    async def submit(self):
        await self.queue.enqueue_event(new_task_from_user_message(self.message))

    async def say(self, text):
        await self.queue.enqueue_event(new_text_message(text, context_id=self.context.context_id))

    async def ask(self, message):
        await self.updater.requires_input(message)


class Executor(AgentExecutor):
    async def execute(self, context, event_queue):
        await act(Turn(context, event_queue))

    async def cancel(self, context, event_queue):
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def main():
    harness = Harness()
    card = AgentCard(
        **harness.card_fields(),
        supported_interfaces=[
            {"url": url, "protocol_binding": binding, "protocol_version": "1.0"}
            for binding, url in harness.addresses.items()
        ],
    )
    handler = DefaultRequestHandler(Executor(), InMemoryTaskStore(), card)
    a2a_pb2_grpc.add_A2AServiceServicer_to_server(GrpcHandler(handler), harness.grpc)
    routes = [
        *create_agent_card_routes(card),
        *create_jsonrpc_routes(handler, "/"),
        *create_rest_routes(handler, path_prefix="/rest"),
    ]
    await harness.serve(Starlette(routes=routes))


asyncio.run(main())
