import asyncio

import baton
from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient

hub = baton.Client()


def ask_fleet(task: str) -> str:
    """Have the best-suited specialist do a task."""
    return hub.run(task).answer()


model = OpenAIChatCompletionClient(model="gpt-4o-mini")
planner = AssistantAgent("planner", model, tools=[ask_fleet])

if __name__ == "__main__":
    result = asyncio.run(planner.run(task='Have someone "say hello to Ada"'))
    print(result.messages[-1].to_text())
