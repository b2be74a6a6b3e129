import baton
from crewai import Agent
from crewai.tools import tool

hub = baton.Client()


@tool
def ask_fleet(task: str) -> str:
    """Have the best-suited specialist do a task."""
    return hub.run(task).answer()


planner = Agent(
    role="Planner",
    goal="Get work done by handing it to specialists",
    backstory="You never do yourself what a specialist does better.",
    llm="openai/gpt-4o-mini",
    tools=[ask_fleet],
)

if __name__ == "__main__":
    print(planner.kickoff('Have someone "say hello to Ada"').raw)
