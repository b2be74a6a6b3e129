import asyncio

import baton
import pytest
from autogen_agentchat.agents import AssistantAgent, UserProxyAgent
from autogen_agentchat.conditions import HandoffTermination, MaxMessageTermination
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from autogen_ext.models.replay import ReplayChatCompletionClient
from contract import Contract, assert_pauses, assert_streams_only_the_answer
from harness import example


def assistant(name="clerk", *, tool=None, stream=False, **options):
    return AssistantAgent(
        name,
        OpenAIChatCompletionClient(model="gpt-4o-mini"),
        tools=[tool] if tool else [],
        model_client_stream=stream,
        max_tool_iterations=100,
        **options,
    )


class TestAgent(Contract):
    def build(self, *, tool=None, stream=False):
        return assistant(tool=tool, stream=stream)


class TestTeam(Contract):
    def build(self, *, tool=None, stream=False):
        return RoundRobinGroupChat([assistant(tool=tool, stream=stream)], max_turns=1)


def test_stock_names_are_refused_at_start(model):
    for stock in (assistant("assistant"), RoundRobinGroupChat([assistant()])):
        with pytest.raises(baton.SetupError, match="name= and description="):
            baton.adapt(stock)


def test_a_team_that_has_run_is_refused(model):
    team = RoundRobinGroupChat([assistant()], max_turns=1)
    asyncio.run(team.run(task="#private"))
    with pytest.raises(baton.SetupError, match=r"has run.*factory="):
        baton.adapt(team, name="x", description="y")


def test_an_agent_used_as_a_tool_is_not_shared(stage, alice, bob):
    name = stage.adapt(assistant(tool=AgentTool(assistant("inner"), True)))
    assert alice.run("#apples", agent=name).answer() == "heard #apples"
    assert bob.run("#bananas", agent=name).answer() == "heard #bananas"


def test_the_word_that_ends_a_chat_is_not_the_answer(stage, alice):
    speaker = AssistantAgent("speaker", ReplayChatCompletionClient(["42"]))
    closer = AssistantAgent("closer", ReplayChatCompletionClient(["TERMINATE"]))
    chooser = ReplayChatCompletionClient(["speaker"])
    name = stage.adapt(SelectorGroupChat([speaker, closer], chooser, max_turns=2))
    assert alice.run("?", agent=name).answer() == "42"


def speaker(name, text):
    return AssistantAgent(name, ReplayChatCompletionClient([text]), model_client_stream=True)


@pytest.mark.parametrize(
    ("end", "pieces"),
    [({"max_turns": 2}, 2), ({"termination_condition": MaxMessageTermination(3)}, 1)],
)
def test_only_the_last_turn_streams_as_the_answer(stage, hub, alice, end, pieces):
    team = RoundRobinGroupChat([speaker("a", "a draft"), speaker("b", "the end")], **end)
    task = alice.run("?", agent=stage.adapt(team))
    assert_streams_only_the_answer(hub, task, "the end", notes=["a draft"])
    assert len(hub.pieces(task)) == pieces


def test_the_word_that_ends_a_chat_does_not_stream(stage, hub, alice):
    task = alice.run("?", agent=stage.adapt(speaker("a", " A TERM of art \nTERMINATE")))
    assert_streams_only_the_answer(hub, task, "A TERM of art", notes=[])


def test_every_token_streams_on_request(stage, hub, alice):
    team = RoundRobinGroupChat([speaker("a", "draft"), speaker("b", "end")], max_turns=2)
    task = alice.run("?", agent=stage.adapt(team, stream=True))
    assert (task.answer(), hub.pieces(task)[:2]) == ("end", ["draft", "end"])


def test_a_handoff_to_the_user_is_a_question(stage, alice):
    team = Swarm(
        [assistant(handoffs=["user"])],
        termination_condition=HandoffTermination("user"),
        max_turns=1,
    )
    task = alice.run("#refund", agent=stage.adapt(team))
    assert task.state == "input-required"
    assert alice.reply(task, "order 7").state == "completed"


def test_a_user_proxy_asks_the_caller(stage, alice):
    team = RoundRobinGroupChat([assistant(), UserProxyAgent("person")], max_turns=3)
    assert_pauses(alice, stage.adapt(team), "#one", "heard #one", "#two", "heard #one #two")


def test_the_serving_example(stage, owner):
    stage.serve(example("autogen_serve")["agent"])
    task = owner.run("Write Python code to #sort")
    assert (task.agent, task.answer()) == ("programmers", "heard #sort")


def test_the_calling_example(greeter, capsys):
    example("autogen_call", "__main__")
    assert capsys.readouterr().out == "Hello, Ada!\n"
