import baton
import pytest
from autogen import AssistantAgent, ConversableAgent, GroupChat, GroupChatManager, LLMConfig
from contract import Contract, assert_pauses, assert_streams_only_the_answer
from harness import example


def clerk(name="clerk", *, tool=None, stream=False):
    config = LLMConfig({"model": "gpt-4o-mini", "stream": stream})
    return ConversableAgent(name, llm_config=config, functions=[tool] if tool else None)


def group(*agents, rounds):
    chat = GroupChat(list(agents), max_round=rounds, speaker_selection_method="round_robin")
    return GroupChatManager(chat, llm_config=False)


class TestAgent(Contract):
    def build(self, *, tool=None, stream=False):
        return clerk(tool=tool, stream=stream)


def test_a_group_chat_is_each_callers_own(stage, alice, bob):
    name = stage.adapt(group(clerk("first"), clerk("second"), rounds=3))
    first = alice.run("#one", agent=name)
    assert bob.run("#other", agent=name).answer() == "heard #other"
    assert alice.run("#two", agent=name, session=first.session).answer() == "heard #one #two"


def test_a_group_chat_streams_only_the_answer(stage, hub, alice):
    name = stage.adapt(group(clerk("first", stream=True), clerk("second", stream=True), rounds=3))
    task = alice.run("#one", agent=name)
    assert_streams_only_the_answer(hub, task, "heard #one", notes=["heard #one"])


def test_a_person_in_a_group_chat_is_the_caller(stage, alice):
    person = ConversableAgent("person", llm_config=False, human_input_mode="ALWAYS")
    name = stage.adapt(group(clerk(), person, rounds=4))
    assert_pauses(alice, name, "#one", "heard #one", "#two", "heard #one #two")


def test_stock_names_are_refused_at_start(model):
    for stock in (AssistantAgent("assistant"), group(clerk("a"), clerk("b"), rounds=2)):
        with pytest.raises(baton.SetupError, match="name= and description="):
            baton.adapt(stock)


def test_the_serving_example(stage, owner):
    stage.serve(example("ag2_classic_serve")["agent"])
    task = owner.run("Correct the spelling and grammar of #teh")
    assert (task.agent, task.answer()) == ("editor", "heard #teh")


def test_the_calling_example(greeter, capsys):
    example("ag2_classic_call", "__main__")
    assert "Hello, Ada!" in capsys.readouterr().out
