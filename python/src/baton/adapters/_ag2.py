"""The adapter for the agents of AG2 1.x."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ag2 import Agent
from ag2.events import HumanInputRequest, ModelMessageChunk

from .._context import Context
from .._handlers import Handler
from .._values import Card
from ._base import Adapter, Mapped, needs_factory, refuse_key
from ._tokens import Tokens


class AgentAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return isinstance(obj, Agent)

    def to_card(self, obj: Any) -> Card:
        # The prompt is not offered as a description: a card is public, and a prompt may not be.
        return Card("" if obj.name in ("agent", "assistant") else obj.name)

    def copy(self, obj: Any) -> Any:
        if type(getattr(obj, "_knowledge_context", None)).__name__ == "_KnowledgeContext":
            raise needs_factory(
                "this agent's knowledge store would show one caller's text to another, "
                "unless each conversation has a store of its own"
            )
        # The rest of a conversation is in its replies, not in the agent.
        return obj

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:
        refuse_key(obj, input)

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        return lambda reply: reply.body

    def to_handler(self, obj: Any) -> Handler:
        latest = obj

        async def run(message: Any, context: Context) -> Any:
            nonlocal latest
            tokens = Tokens(context)

            async def ask(event: HumanInputRequest) -> str:
                return await context.ask(event.content)

            async def stream(event: ModelMessageChunk) -> None:
                tokens.add(event.content, None, last=True)

            hook = None if getattr(obj, "_hitl_hook", None) else ask
            async with latest.run(message, hitl_hook=hook) as turn:
                with turn.stream.where(ModelMessageChunk).sub_scope(stream):
                    latest = await turn.result()
            return latest

        return run


ADAPTERS = [AgentAdapter()]
