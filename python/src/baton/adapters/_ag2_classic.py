"""The adapter for AG2 0.14's ConversableAgent and GroupChatManager."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autogen import AssistantAgent, ConversableAgent, GroupChatManager, LLMConfig, OpenAIWrapper
from autogen.code_utils import content_str
from autogen.events.client_events import StreamEvent
from autogen.io import IOStream
from autogen.tools import Tool

from .._context import Context
from .._errors import Failure
from .._handlers import Handler
from .._threads import in_own_loop
from .._values import Card
from ._base import Adapter, Mapped, copy_sharing, refuse_key
from ._tokens import Tokens

_STOCK = {"agent", "assistant", "chat_manager", AssistantAgent.DEFAULT_DESCRIPTION}
_CALLER = "baton_caller"
_SENTINEL = "TERMINATE"
_MAX_TOOL_ROUNDS = 50


class _Console:
    """Stands in for the terminal: tokens are streamed, and questions go to the caller."""

    def __init__(self, context: Context, last_words: Callable[[], str], *, alone: bool) -> None:
        self._context, self._last_words, self._alone = context, last_words, alone
        self._tokens = Tokens(context, trimmed=True, closing=_SENTINEL)
        self._events = 0

    def print(self, *objects: Any, **options: Any) -> None:
        pass

    def send(self, message: Any) -> None:
        if isinstance(message, StreamEvent):
            self._tokens.add(message.content.content, self._events, last=self._alone)
        else:
            self._events += 1  # other events come only between a model's messages

    def input(self, prompt: str = "", *, password: bool = False) -> str:
        return self._context.ask_sync(self._last_words() or prompt)


def _said(message: Any) -> str:
    content = message.get("content") if isinstance(message, dict) else message
    return str(content_str(content)).strip().removesuffix(_SENTINEL).strip()


def _description(agent: Any) -> str:
    # Unset, it is the system message, which is not for a public card.
    own = agent.description not in _STOCK and agent.description != agent.system_message
    return agent.description if own else ""


def _shared(part: object) -> bool:
    is_executor = hasattr(type(part), "execute_code_blocks") and not hasattr(part, "send")
    return is_executor or isinstance(part, OpenAIWrapper | LLMConfig | Tool)


def _chat_with(agent: Any) -> Handler:
    messages: list[Any] = []
    # Alone, an agent has nobody else to run the tools that it may call.
    for tool in agent.tools:
        if not agent.can_execute_function(tool.name):
            tool.register_for_execution(agent)

    async def chat(message: Any, context: Context) -> Any:
        messages.append({"role": "user", "content": message})
        with IOStream.set_default(_Console(context, lambda: "", alone=True)):
            for _ in range(_MAX_TOOL_ROUNDS):
                reply = await agent.a_generate_reply(messages=messages)
                reply = reply if isinstance(reply, dict) else {"content": reply}
                messages.append({"role": "assistant", **reply})
                if not reply.get("tool_calls"):
                    return reply
                messages.append((await agent.a_generate_tool_calls_reply(messages))[1])
        raise Failure(f"the agent was still calling tools after {_MAX_TOOL_ROUNDS} rounds")

    return chat


def _chat_in_group(manager: Any) -> Handler:
    caller = ConversableAgent(_CALLER, llm_config=False, human_input_mode="NEVER")
    group = manager.groupchat
    unheard = {_CALLER} | {a.name for a in group.agents if a.human_input_mode == "ALWAYS"}

    async def chat(message: Any, context: Context) -> Any:
        start = len(group.messages)

        def last() -> Any:
            spoken = [m for m in group.messages[start:] if m.get("name") not in unheard]
            return next((m for m in reversed(spoken) if _said(m)), {})

        with IOStream.set_default(_Console(context, lambda: _said(last()), alone=False)):
            await caller.a_send(message, manager, request_reply=True, silent=True)
        return last()

    return chat


class ConversableAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return isinstance(obj, ConversableAgent)

    def to_card(self, obj: Any) -> Card:
        members = obj.groupchat.agents if isinstance(obj, GroupChatManager) else ()
        description = _description(obj) or " ".join(filter(None, map(_description, members)))
        return Card("" if obj.name in _STOCK else obj.name, description)

    def copy(self, obj: Any) -> Any:
        return copy_sharing(obj, _shared)

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:
        refuse_key(obj, input)

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        return _said

    def to_handler(self, obj: Any) -> Handler:
        chat = _chat_in_group(obj) if isinstance(obj, GroupChatManager) else _chat_with(obj)

        async def run(message: Any, context: Context) -> Any:
            # AG2 calls sync tools and reply functions right on its event loop.
            return await in_own_loop(chat(message, context))

        return run


ADAPTERS = [ConversableAdapter()]
