"""Adapters for CrewAI's crews, agents and flows.

They call `kickoff` in a thread, not `akickoff`: that works with every model class, and keeps the
blocking calls that CrewAI makes either way off the event loop.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

from crewai import Agent, Crew, CrewOutput, Flow, Process
from crewai.core.providers import human_input
from crewai.events import LLMStreamChunkEvent, crewai_event_bus
from crewai.flow import ConsoleProvider, HumanFeedbackPending
from crewai.flow.flow_config import flow_config
from crewai.hooks import register_before_llm_call_hook
from crewai.lite_agent_output import LiteAgentOutput

from .._context import Context, running
from .._errors import SetupError
from .._handlers import Handler, as_text
from .._values import Card
from ._base import Adapter, Mapped, choose_key, needs_factory, refuse_key
from ._tokens import Tokens

_PLACEHOLDER = re.compile(r"\{([A-Za-z_][A-Za-z0-9_-]*)\}")
_HISTORY = "baton_history"
_ACCEPT = "ok"
_WORKING = ("Thought:", "Action:", "Final Answer:")

_LISTENER: ContextVar[Callable[[Any], None] | None] = ContextVar("baton_chunks", default=None)


def _listen(context: Context, is_last: Callable[[Any], bool]) -> None:
    """Take the chunks of the run that this thread is about to start."""
    tokens = Tokens(context, trimmed=True, openings=_WORKING)
    _LISTENER.set(lambda event: tokens.add(event.chunk, event.call_id, last=is_last(event)))


def _answering_task(crew: Any) -> str:
    """Return the id of the task whose first draft is the crew's result, or "" if none's is."""
    task = crew.tasks[-1]
    revised = task.human_input or task.guardrail or task.guardrails or crew.after_kickoff_callbacks
    converted = task.output_json or task.output_pydantic
    return "" if revised or converted or crew.process != Process.sequential else str(task.id)


def _stream_chunk(_source: object, event: Any) -> None:
    if (listener := _LISTENER.get()) and event.tool_call is None:
        listener(event)


def _stop_if_cancelled(_hook: object) -> None:
    if context := running():
        context.raise_if_cancelled()


# Both are global, and do nothing outside a hub's task.
crewai_event_bus.on(LLMStreamChunkEvent)(_stream_chunk)
register_before_llm_call_hook(_stop_if_cancelled)


def _plain(text: str) -> str:
    return " ".join(_PLACEHOLDER.sub(r"\1", text).split()).rstrip(".")


def _describe(agents: list[Any]) -> str:
    return " ".join(f"{_plain(agent.role)}: {_plain(agent.goal)}." for agent in agents)


def _answer(result: Any) -> Any:
    return result.raw if isinstance(result, CrewOutput | LiteAgentOutput) else result


def _refuse_memory(owner: Any, holders: list[Any]) -> None:
    if any(holder.memory for holder in holders):
        raise needs_factory(
            f"this {type(owner).__name__}'s memory would show one caller's text to another, "
            "unless each conversation has memory of its own"
        )


class _Reviewer(human_input.SyncHumanInputProvider):  # type: ignore[misc]
    """Puts a task's `human_input=True` to the caller instead of standard input."""

    def __init__(self, context: Context) -> None:
        self._context = context

    def handle_feedback(self, formatted_answer: Any, context: Any) -> Any:
        while True:
            draft = as_text(formatted_answer.output)
            reply = self._context.ask_sync(f'{draft}\n\nReply "{_ACCEPT}", or say what to change.')
            if reply.strip(" .!\n").lower() == _ACCEPT:
                context.ask_for_human_input = False
                return formatted_answer
            context.messages.append(context._format_feedback_message(reply))
            formatted_answer = context._invoke_loop()


class _Asker:
    """Puts a flow's `ask` and `human_feedback` to the caller instead of standard input."""

    def request_input(self, message: str, flow: Any, metadata: Any = None) -> Any:
        context = running()
        return context.ask_sync(message) if context else None

    def request_feedback(self, context: Any, flow: Any) -> Any:
        if task := running():
            return task.ask_sync(_feedback_question(context))
        return ConsoleProvider().request_feedback(context, flow)


def _feedback_question(pending: Any) -> str:
    return f"{as_text(_answer(pending.method_output))}\n\n{pending.message}".strip()


class CrewAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return isinstance(obj, Crew)

    def to_card(self, obj: Any) -> Card:
        return Card("" if obj.name in (None, "crew") else obj.name, _describe(obj.agents))

    def copy(self, obj: Any) -> Any:
        _refuse_memory(obj, [obj, *obj.agents])
        return obj.copy()

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:
        keys = self._placeholders(obj)
        if not keys:
            raise SetupError(
                "this crew has no placeholder, so it would ignore every task: "
                "write {task} in the description of one of its tasks"
            )
        if len(keys) > 1 and not callable(input) and not obj.before_kickoff_callbacks:
            raise SetupError(
                f"this crew has several placeholders ({', '.join(sorted(keys))}): give adapt() "
                "input=, a function from the task's text to a dict with all of them"
            )

    def to_input(self, obj: Any, key: str | None) -> Callable[[str], Any]:
        key = choose_key("the crew's placeholders", "input", self._placeholders(obj), key)
        return lambda text: {key: text}

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        return _answer

    def to_handler(self, obj: Any) -> Handler:
        def kickoff(inputs: dict[str, Any], context: Context) -> Any:
            crew = obj.copy()
            if crew.stream:
                # The chunks come by the event bus, so the crew need not return an iterator.
                crew.stream = False
                for agent in crew.agents:
                    agent.llm.stream = True
            if context.history:
                said = "\n".join(f"{turn.role}: {turn.text}" for turn in context.history)
                inputs = {**inputs, _HISTORY: said}
                for task in crew.tasks:
                    task.description = f"Said earlier:\n{{{_HISTORY}}}\n\nNow: {task.description}"
            human_input.set_provider(_Reviewer(context))
            answering = _answering_task(crew)
            _listen(context, lambda event: event.task_id == answering)
            return crew.kickoff(inputs=inputs)

        return kickoff

    @staticmethod
    def _placeholders(crew: Any) -> set[str]:
        # The crew's fetch_inputs also takes the braces of a JSON example for a placeholder.
        texts = [f"{task.description} {task.expected_output}" for task in crew.tasks]
        texts += [f"{agent.role} {agent.goal} {agent.backstory}" for agent in crew.agents]
        return set(_PLACEHOLDER.findall(" ".join(texts)))


class AgentAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return isinstance(obj, Agent)

    def to_card(self, obj: Any) -> Card:
        return Card(_plain(obj.role), _describe([obj]))

    def copy(self, obj: Any) -> Any:
        _refuse_memory(obj, [obj])
        return obj.copy()

    def check(self, obj: Any, input: Mapped, output: Mapped) -> None:
        refuse_key(obj, input)

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        return _answer

    def to_handler(self, obj: Any) -> Handler:
        def kickoff(message: Any, context: Context) -> Any:
            if isinstance(message, str):
                message = [{"role": "user", "content": message}]
            earlier = [
                {"role": "user" if turn.role == "user" else "assistant", "content": turn.text}
                for turn in context.history
            ]
            _listen(context, lambda event: event.agent_id == str(obj.id) and not obj.guardrail)
            return obj.kickoff([*earlier, *message])

        return kickoff


class FlowAdapter(Adapter):
    def matches(self, obj: Any) -> bool:
        return isinstance(obj, Flow)

    def to_card(self, obj: Any) -> Card:
        kind = type(obj)
        return Card(obj.name or kind.__name__, " ".join((kind.__doc__ or "").split()))

    def copy(self, obj: Any) -> Any:
        raise SetupError(
            f"a flow cannot be copied for each caller: give adapt() the class, "
            f"{type(obj).__name__}, or factory=, a function that makes one"
        )

    def to_input(self, obj: Any, key: str | None) -> Callable[[str], Any]:
        if not isinstance(obj.state, dict):
            keys = type(obj.state).model_fields.keys() - {"id"}
            key = choose_key("the fields of the flow's state", "input", keys, key)
        elif key in (None, "id"):
            raise SetupError("give adapt() input=, the key of the flow's state that takes the task")
        return lambda text: {key: text}

    def to_output(self, obj: Any, input: Mapped) -> Callable[[Any], Any]:
        return _answer

    def to_handler(self, obj: Any) -> Handler:
        flow_config.hitl_provider = flow_config.hitl_provider or _Asker()
        obj.input_provider = obj.input_provider or flow_config.input_provider or _Asker()
        obj.stream = False

        def kickoff(inputs: dict[str, Any], context: Context) -> Any:
            human_input.set_provider(_Reviewer(context))
            _listen(context, lambda _: False)
            flow, result = obj, obj.kickoff(inputs=inputs)
            # A provider of the flow's own may end the run to wait for feedback.
            while isinstance(result, HumanFeedbackPending):
                reply = context.ask_sync(_feedback_question(result.context))
                flow = type(flow).from_pending(result.context.flow_id, flow.persistence)
                result = flow.resume(reply)
            return result

        return kickoff


ADAPTERS = [CrewAdapter(), AgentAdapter(), FlowAdapter()]
