from typing import TypedDict

import baton
import pytest
from contract import Contract, assert_pauses, assert_streams_only_the_answer
from harness import example
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt


class TestGraph(Contract):
    def build(self, *, tool=None, stream=False):
        return create_agent("openai:gpt-4o-mini", tools=[tool] if tool else [])


class Essay(TypedDict):
    topic: str
    essay: str


def graph(state, *nodes, **options):
    builder = StateGraph(state)
    for i, node in enumerate(nodes):
        builder.add_node(f"n{i}", node).add_edge(START, f"n{i}")
    return builder.compile(**options)


def write(state):
    return {"essay": f"on {state['topic']}"}


def write_as_asked(state):
    return {"essay": f"{interrupt('Which tone?')} on {state['topic']}"}


def test_custom_state_is_mapped(stage, alice):
    name = stage.adapt(graph(Essay, write), input="topic")
    assert alice.run("tea", agent=name).answer() == "on tea"


def test_only_the_last_node_streams_as_the_answer(stage, hub, alice):
    def says(text):
        return lambda state: {"messages": [FakeListChatModel(responses=[text]).invoke("?")]}

    builder = StateGraph(MessagesState).add_sequence([("a", says("draft")), ("b", says("end"))])
    task = alice.run("?", agent=stage.adapt(builder.add_edge(START, "a").compile()))
    assert_streams_only_the_answer(hub, task, "end", notes=["draft"])
    assert hub.pieces(task) == list("end")


def test_an_entrypoint_takes_the_text(stage, alice):
    name = stage.adapt(entrypoint()(lambda text: f"{text} {interrupt('And?')}"))
    assert_pauses(alice, name, "salt", "And?", "pepper", "salt pepper")


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({}, r"no name or description of its own.*name= and description="),
        ({"name": "x", "description": "y"}, r"input keys \(essay, topic\).*input="),
        ({"name": "x", "description": "y", "input": "topic", "output": "esay"}, "'esay' is not"),
    ],
)
def test_a_graph_that_cannot_serve_is_refused_at_start(options, advice):
    with pytest.raises(baton.SetupError, match=advice):
        baton.adapt(graph(Essay, write), **options)


def test_an_uncompiled_graph_is_refused():
    with pytest.raises(baton.SetupError, match=r"compile\(\)"):
        baton.adapt(StateGraph(Essay))


def test_the_task_is_not_echoed_as_the_answer(stage, alice):
    task = alice.run("hello", agent=stage.adapt(graph(MessagesState, lambda state: {})))
    assert task.state == "failed"
    assert "without adding an answer" in task.text


def test_parallel_interrupts_are_asked_in_turn(stage, alice):
    def rename(state):
        return {"topic": interrupt("Which title?")}

    name = stage.adapt(graph(Essay, write_as_asked, rename), input="topic", output=lambda s: s)
    task = alice.run("tea", agent=name)
    for _ in range(2):
        task = alice.reply(task, {"Which tone?": "dry", "Which title?": "Leaves"}[task.text])
    assert task.answer() == '{"topic": "Leaves", "essay": "dry on tea"}'


def test_an_interrupt_is_resumed_with_data(stage, alice):
    name = stage.adapt(graph(Essay, lambda s: {"essay": interrupt({"n": 1})["n"]}), input="topic")
    reply = baton.Handoff(parts=[baton.Part(data={"n": 2})])
    assert_pauses(alice, name, "tea", '{"n": 1}', reply, "2")


def test_a_breakpoint_waits_for_the_caller(stage, alice):
    name = stage.adapt(graph(Essay, write, interrupt_before=["n0"]), input="topic")
    question = "Paused before n0. Reply to go on, or cancel the task."
    assert_pauses(alice, name, "tea", question, "go", "on tea")


class Durable(BaseCheckpointSaver):
    """Outlives an agent, as a database does."""

    def __init__(self):
        super().__init__()
        kept = InMemorySaver()
        for method in ("aget_tuple", "aput", "aput_writes", "get_next_version"):
            setattr(self, method, getattr(kept, method))


@pytest.mark.parametrize(("saver", "state"), [(Durable(), "completed"), (None, "failed")])
def test_a_pause_outlives_a_restart_only_in_a_durable_checkpointer(stage, alice, saver, state):
    compiled = graph(Essay, write_as_asked, checkpointer=saver)
    task = alice.run("tea", agent=stage.adapt(compiled, input="topic"))
    stage.stop(stage.agents[0])
    stage.adapt(compiled, input="topic")
    task = alice.reply(task, "dry")
    assert task.state == state
    assert ("dry on tea" if saver else "send the task again") in task.text


def test_the_serving_example(stage, owner):
    name = stage.serve(example("langgraph_serve")["agent"])
    assert_pauses(owner, name, "#memo", "Formal or casual?", "#casual", "heard #memo #casual")


def test_the_calling_example(greeter, capsys):
    example("langgraph_call", "__main__")
    assert capsys.readouterr().out == "Hello, Ada!\n"


def test_the_hub_replaces_a_supervisor_and_calls_no_model_to_route(stage, owner, model):
    for agent in example("langgraph_supervisor")["agents"]:
        stage.serve(agent)
    flight = owner.run("Book flights with window seats to #oslo")
    hotel = owner.run("Book hotel rooms in #bergen")
    assert (flight.agent, flight.answer()) == ("flights", "heard #oslo")
    assert (hotel.agent, hotel.answer()) == ("hotels", "heard #bergen")
    assert model.calls == 2
