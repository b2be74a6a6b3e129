"""The adapter for compiled LangGraph graphs."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from langchain_core.messages import AIMessageChunk, BaseMessage, HumanMessage
from langchain_core.messages import convert_to_messages as to_messages
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command

from .._context import FORGOTTEN, Context
from .._errors import Failure
from .._handlers import Handler, as_text
from .._values import Card
from ._base import Adapter, Mapped, choose_key
from ._tokens import Tokens

_MESSAGES = "messages"


def _keys(graph: Any, side: str) -> set[str] | None:
    """Return the keys of the input or output state, or None if the graph takes a bare value."""
    builder = getattr(graph, "builder", None)
    if builder is None:
        return None
    keys = set(builder.schemas[getattr(builder, f"{side}_schema")])
    return None if keys == {"__root__"} else keys


def _text(value: Any) -> Any:
    return str(value.text) if isinstance(value, BaseMessage) else value


def _last_answer(state: Any) -> Any:
    last = to_messages(state[_MESSAGES][-1:])
    if not last or isinstance(last[0], HumanMessage):
        raise Failure("the graph ended without adding an answer to its messages")
    return _text(last[0])


def _last_nodes(graph: Any) -> set[str]:
    """Return the nodes after which the graph can only end, or run the tools that they call."""
    try:
        drawn = graph.get_graph()
    except Exception:  # drawing runs the reducers on empty values, which not all of them take
        return set()
    tools = {name for name, node in drawn.nodes.items() if isinstance(node.data, ToolNode)}
    ending = {edge.source for edge in drawn.edges if edge.target == END}
    going_on = {e.source for e in drawn.edges if e.target not in {END, e.source, *tools}}
    return ending - going_on - tools


class GraphAdapter(Adapter):
    resumes = True

    def matches(self, obj: Any) -> bool:
        return isinstance(obj, Pregel)

    def to_card(self, obj: Any) -> Card:
        return Card("" if obj.name == "LangGraph" else obj.name)

    def copy(self, obj: Any) -> Any:
        # A graph's state is all in its checkpointer, where each conversation has a thread.
        return obj

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:
        if isinstance(output, str) and (keys := _keys(obj, "output")):
            choose_key("the graph's output keys", "output", keys, output)

    def to_input(self, obj: Any, key: str | None) -> Callable[[str], Any]:
        keys = _keys(obj, "input")
        if keys is None:
            return super().to_input(obj, key)
        if _MESSAGES in keys and key in (None, _MESSAGES):
            return lambda text: {_MESSAGES: [HumanMessage(text)]}
        return super().to_input(obj, choose_key("the graph's input keys", "input", keys, key))

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        keys = _keys(obj, "output")
        if keys is None:
            return _text
        if _MESSAGES in keys:
            return _last_answer
        taken = {input} if isinstance(input, str) else _keys(obj, "input") or set()
        key = choose_key("the graph's output keys", "output", keys - taken or keys, None)
        return lambda state: _text(state.get(key))

    def to_handler(self, obj: Any) -> Handler:
        saver, last_nodes = obj.checkpointer, _last_nodes(obj)
        if saver is None or isinstance(saver, InMemorySaver):
            # A saver of the conversation's own is freed with it.
            own = InMemorySaver(serde=saver.serde if saver else None)
            obj = obj.copy({"checkpointer": own})

        async def run(value: Any, context: Context) -> Any:
            config = {
                "configurable": {"thread_id": context.session_id},
                "metadata": {"baton_task": context.task_id},
            }
            if context.is_reply:
                value = await _pick_up(obj, config, context)
            while True:
                result = await _advance(obj, value, config, Tokens(context), last_nodes)
                state = await obj.aget_state(config) if obj.checkpointer else None
                if state is None and isinstance(result, Mapping) and "__interrupt__" in result:
                    raise Failure("the graph paused, and with checkpointer=False cannot go on")
                if state is None or not (state.interrupts or state.next):
                    return result
                await context.ask(_question(state))
                value = _resumption(state, context)

        return run


async def _advance(
    graph: Any, value: Any, config: dict[str, Any], tokens: Tokens, last_nodes: set[str]
) -> Any:
    result = None
    async for path, mode, item in graph.astream(
        value, config, stream_mode=["messages", "values"], subgraphs=True
    ):
        if mode == "values" and not path:
            result = item
        elif mode == "messages" and isinstance(item[0], AIMessageChunk):
            chunk, source = item
            last = not path and source.get("langgraph_node") in last_nodes
            tokens.add(_text(chunk), chunk.id, last=last)
    return result


async def _pick_up(graph: Any, config: dict[str, Any], context: Context) -> Any:
    """Resume a pause that only the checkpointer remembers, as after a restart."""
    state = await graph.aget_state(config) if graph.checkpointer else None
    if not state or not state.next or state.metadata.get("baton_task") != context.task_id:
        raise Failure(FORGOTTEN)
    return _resumption(state, context)


def _question(state: Any) -> str:
    if state.interrupts:
        return as_text(_text(state.interrupts[0].value)) or "The graph waits for a reply."
    return f"Paused before {', '.join(state.next)}. Reply to go on, or cancel the task."


def _resumption(state: Any, context: Context) -> Any:
    if not state.interrupts:
        return None
    data = [part.data for part in context.parts if part.data is not None]
    return Command(resume={state.interrupts[0].id: data[0] if data else context.message})


ADAPTERS = [GraphAdapter()]
