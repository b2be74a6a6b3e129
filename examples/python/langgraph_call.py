import baton
from langchain.agents import create_agent

hub = baton.Client()


def ask_fleet(task: str) -> str:
    """Have the best-suited specialist do a task."""
    return hub.run(task).answer()


planner = create_agent("openai:gpt-4o-mini", tools=[ask_fleet])

if __name__ == "__main__":
    state = planner.invoke({"messages": 'Have someone "say hello to Ada"'})
    print(state["messages"][-1].text)
