import baton
import pytest
from ag2 import Agent, Context, KnowledgeConfig
from ag2.config import OpenAIConfig
from ag2.knowledge import MemoryKnowledgeStore
from contract import Contract, assert_pauses
from harness import example


def clerk(name="clerk", *, tool=None, stream=False, **options):
    config = OpenAIConfig(model="gpt-4o-mini", streaming=stream)
    return Agent(name, "Do as asked.", config=config, tools=[tool] if tool else [], **options)


class TestAgent(Contract):
    def build(self, *, tool=None, stream=False):
        return clerk(tool=tool, stream=stream)


def test_an_agent_with_a_stock_name_is_refused_at_start(model):
    with pytest.raises(baton.SetupError, match="name= and description="):
        baton.adapt(clerk("assistant"))


def test_a_shared_knowledge_store_is_refused_at_start(model):
    with pytest.raises(baton.SetupError, match=r"knowledge store.*factory="):
        baton.adapt(clerk(knowledge=KnowledgeConfig(MemoryKnowledgeStore())), description="x")


def test_a_request_for_input_is_asked_of_the_caller(stage, alice):
    async def confirm(task: str, context: Context) -> str:
        """Ask first."""
        return f"{task} {await context.input('Sure?')}"

    assert_pauses(alice, stage.adapt(clerk(tool=confirm)), "#pay", "Sure?", "yes", "#pay yes")


def test_the_serving_example(stage, owner):
    stage.serve(example("ag2_serve")["agent"])
    task = owner.run("Translate this text: #hei")
    assert (task.agent, task.answer()) == ("translator", "heard #hei")


def test_the_calling_example(greeter, capsys):
    example("ag2_call", "__main__")
    assert capsys.readouterr().out == "Hello, Ada!\n"
