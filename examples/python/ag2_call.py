import asyncio

import baton
from ag2 import Agent
from ag2.config import OpenAIConfig

hub = baton.Client()


def ask_fleet(task: str) -> str:
    """Have the best-suited specialist do a task."""
    return hub.run(task).answer()


planner = Agent("planner", config=OpenAIConfig(model="gpt-4o-mini"), tools=[ask_fleet])

if __name__ == "__main__":
    print(asyncio.run(planner.ask('Have someone "say hello to Ada"')).body)
