"""The adapter for the agents and teams of autogen-agentchat."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from typing import Any

from autogen_agentchat.agents import UserProxyAgent
from autogen_agentchat.base import ChatAgent, TaskResult, Team
from autogen_agentchat.messages import (
    BaseChatMessage,
    HandoffMessage,
    ModelClientStreamingChunkEvent,
    StopMessage,
    TextMessage,
    UserInputRequestedEvent,
)
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_core import CancellationToken
from autogen_core.code_executor import CodeExecutor
from autogen_core.memory import Memory
from autogen_core.models import ChatCompletionClient
from autogen_core.tools import BaseTool, StaticWorkbench, Workbench

from .._context import Context, current
from .._handlers import Handler
from .._values import Card
from ._base import Adapter, Mapped, copy_sharing, lineage, needs_factory, refuse_key
from ._tokens import Tokens

_STOCK = {
    "assistant",
    "agent",
    "A human user",
    "A team of agents",
    "An agent that provides assistance with ability to use tools",
    "An agent that uses an inner team of agents to generate responses",
}
_SENTINEL = "TERMINATE"
_CATCH_UP = 100


def _own(text: str, obj: Any) -> str:
    return "" if text.rstrip(".") in _STOCK or text == getattr(obj, "DEFAULT_NAME", None) else text


def _members(obj: Any) -> Iterator[Any]:
    yield obj
    for member in getattr(obj, "_participants", ()):
        yield from _members(member)


def _shared(part: object) -> bool:
    """Report whether a part is a service, as opposed to a conversation's state."""
    if isinstance(part, AgentTool | TeamTool | StaticWorkbench):
        return False  # they may hold agents
    if isinstance(part, Team) and _is_bound(part):
        raise needs_factory("a team that has run, or has a runtime of its own, cannot be copied")
    services = ChatCompletionClient | BaseTool | Workbench | Memory | CodeExecutor
    return isinstance(part, services) or "opentelemetry" in lineage(part)


def _is_bound(team: Any) -> bool:
    return getattr(team, "_initialized", False) or not getattr(team, "_embedded_runtime", True)


def _said(message: Any) -> str:
    return str(message.to_text()).strip().removesuffix(_SENTINEL).strip()


def _last_words(messages: list[Any], people: set[str]) -> str:
    """Return the last that an agent said, passing over handoffs and the word that ends a chat."""
    for message in reversed(messages):
        if (
            isinstance(message, BaseChatMessage)
            and not isinstance(message, HandoffMessage | StopMessage)
            and message.source not in people
            and (text := _said(message))
        ):
            return text
    return ""


def _people(obj: Any) -> set[str]:
    return {member.name for member in _members(obj) if isinstance(member, UserProxyAgent)}


def _reads_the_terminal(proxy: Any) -> bool:
    return proxy.input_func is input or "autogen_agentchat" in str(proxy.input_func.__module__)


async def _run_once(obj: Any, task: Any, heard: list[Any], context: Context) -> Any:
    token = CancellationToken()
    heard.clear()
    tokens = Tokens(context, trimmed=True, closing=_SENTINEL)
    speakers = {member.name for member in getattr(obj, "_participants", [obj])}
    # Only max_turns tells beforehand which of a team's turns is the last.
    last_turn = getattr(obj, "_max_turns", None) if isinstance(obj, Team) else 1

    async def follow() -> Any:
        result, turn = None, 1
        async for item in obj.run_stream(
            task=task, cancellation_token=token, output_task_messages=False
        ):
            if isinstance(item, TaskResult):
                result = item
            elif isinstance(item, ModelClientStreamingChunkEvent):
                last = turn == last_turn and item.source in speakers
                tokens.add(item.content, len(heard), last=last)
            else:
                turn += isinstance(item, BaseChatMessage) and item.source in speakers
                heard.append(item)
        return result

    following = asyncio.ensure_future(follow())
    try:
        # A team that is cancelled other than by its token first runs to its end.
        return await asyncio.shield(following)
    except asyncio.CancelledError:
        token.cancel()
        following.cancel()
        raise


class AgentChatAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return isinstance(obj, ChatAgent | Team)

    def to_card(self, obj: Any) -> Card:
        descriptions = [_own(member.description, member) for member in _members(obj)]
        return Card(_own(obj.name, obj), descriptions[0] or " ".join(filter(None, descriptions)))

    def copy(self, obj: Any) -> Any:
        return copy_sharing(obj, _shared)

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:
        refuse_key(obj, input)

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        people = _people(obj)
        return lambda result: _last_words(result.messages, people)

    def to_handler(self, obj: Any) -> Handler:
        names, people = {member.name for member in _members(obj)}, _people(obj)
        heard: list[Any] = []

        async def ask(prompt: str, _token: object) -> str:
            # The team's messages reach the stream a moment after they reach its members.
            for _ in range(_CATCH_UP):
                if heard and isinstance(heard[-1], UserInputRequestedEvent):
                    break
                await asyncio.sleep(0.01)
            return await current().ask(_last_words(heard, people) or prompt)

        for member in _members(obj):
            if isinstance(member, UserProxyAgent) and _reads_the_terminal(member):
                member.input_func, member._is_async = ask, True

        async def run(task: Any, context: Context) -> Any:
            while True:
                result = await _run_once(obj, task, heard, context)
                last = result.messages[-1] if result.messages else None
                if not isinstance(last, HandoffMessage) or last.target in names:
                    return result
                # A handoff to someone outside the team is a question for the caller.
                reply = await context.ask(_last_words(result.messages, people) or last.content)
                task = (
                    HandoffMessage(source=last.target, target=last.source, content=reply)
                    if isinstance(obj, Team)
                    else TextMessage(source="user", content=reply)
                )

        return run


ADAPTERS = [AgentChatAdapter()]
