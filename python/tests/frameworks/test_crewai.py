import baton
import pytest
from contract import Contract, assert_pauses, assert_streams_only_the_answer
from crewai import Agent, Crew, Flow, Task
from crewai.flow import HumanFeedbackPending, human_feedback, listen, start
from crewai.tools import tool as as_tool
from harness import example
from pydantic import BaseModel

LLM = "openai/gpt-4o-mini"


def member(tool=None, **options):
    tools = [as_tool(tool)] if tool else []
    return Agent(role="Clerk", goal="Files things", backstory=".", llm=LLM, tools=tools, **options)


def crew(description="Do {task}", *, tool=None, human_input=False, **options):
    clerk = member(tool, max_retry_limit=0, max_iter=100)
    task = Task(description=description, expected_output=".", agent=clerk, human_input=human_input)
    return Crew(agents=[clerk], tasks=[task], **options)


class TestCrew(Contract):
    def build(self, *, tool=None, stream=False):
        return crew(tool=tool, stream=stream)


class TestAgent(Contract):
    def build(self, *, tool=None, stream=False):
        agent = member(tool, max_retry_limit=0, max_iter=100)
        agent.llm.stream = stream
        return agent


@pytest.mark.parametrize(
    ("build", "options", "advice"),
    [
        (lambda: crew('Answer as {"a": 1}'), {"name": "x"}, r"no placeholder.*write \{task\}"),
        (lambda: crew("{a} and {b}"), {"name": "x"}, r"several placeholders \(a, b\).*input="),
        (crew, {"name": "x", "input": "topic"}, r"'topic' is not among.*\(task\)"),
        (crew, {}, r"no name of its own.*name="),
        (
            lambda: crew().model_copy(update={"memory": True}),
            {"name": "x"},
            "memory would show.*factory=",
        ),
    ],
)
def test_a_crew_that_cannot_serve_is_refused_at_start(model, build, options, advice):
    with pytest.raises(baton.SetupError, match=advice):
        baton.adapt(build(), **options)


def test_input_and_output_are_mapped(stage, alice):
    name = stage.adapt(
        factory=lambda: crew("{topic} in {style}"),
        input=lambda text: {"topic": text, "style": "#verse"},
        output=lambda result: result.raw.upper(),
    )
    assert alice.run("#rain", agent=name).answer() == "HEARD #RAIN #VERSE"


def test_only_the_last_task_streams_as_the_answer(stage, hub, alice):
    clerk = member()
    tasks = [Task(description=d, expected_output=".", agent=clerk) for d in ("{task}", "#polish")]
    name = stage.adapt(Crew(agents=[clerk], tasks=tasks, stream=True))
    task = alice.run("#draft", agent=name)
    assert_streams_only_the_answer(hub, task, task.text, notes=["heard #draft"])
    assert "#polish" in task.text
    assert len(hub.pieces(task)) > 1


def test_human_input_is_asked_of_the_caller(stage, alice):
    task = alice.run("#draft", agent=stage.adapt(crew(human_input=True)))
    assert (task.state, task.text.splitlines()[0]) == ("input-required", "heard #draft")
    task = alice.reply(task, "make it #shorter")
    assert (task.state, task.text.splitlines()[0]) == ("input-required", "heard #draft #shorter")
    assert alice.reply(task, "OK").answer() == "heard #draft #shorter"


class Order(BaseModel):
    item: str = ""


class Ordering(Flow[Order]):
    """Orders things."""

    @start()
    def order(self):
        return f"{self.ask('How many?')} {self.state.item}"


class Later:
    def request_feedback(self, context, flow):
        raise HumanFeedbackPending(context)


def reviewed(provider):
    class Reviewed(Flow):
        @start()
        @human_feedback(message="Good?", provider=provider)
        def draft(self):
            return f"draft of {self.state['topic']}"

        @listen(draft)
        def publish(self, review):
            return f"{review.output}, {review.feedback}"

    return Reviewed


def test_a_flow_asks_the_caller(stage, alice):
    name = stage.serve(baton.adapt(Ordering, visibility="public"))
    assert_pauses(alice, name, "pens", "How many?", "3", "3 pens")


@pytest.mark.parametrize("provider", [None, Later()])
def test_a_flow_gets_feedback_from_the_caller(stage, alice, provider):
    name = stage.adapt(reviewed(provider), input="topic")
    assert_pauses(alice, name, "tea", "draft of tea\n\nGood?", "fine", "draft of tea, fine")


def test_a_flow_needs_its_class_and_a_key(model):
    with pytest.raises(baton.SetupError, match="the class, Ordering"):
        baton.adapt(Ordering())
    with pytest.raises(baton.SetupError, match="input="):
        baton.adapt(reviewed(None), description="Reviews")


def test_the_serving_example(stage, owner):
    stage.serve(example("crewai_serve")["agent"])
    task = owner.run("Research the market and competitors for #bikes")
    assert (task.agent, task.answer()) == ("researcher", "heard #bikes")


def test_the_calling_example(greeter, capsys):
    example("crewai_call", "__main__")
    assert capsys.readouterr().out.endswith("Hello, Ada!\n")
