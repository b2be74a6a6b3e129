import baton
from autogen import ConversableAgent, LLMConfig

hub = baton.Client()


def ask_fleet(task: str) -> str:
    """Have the best-suited specialist do a task."""
    return hub.run(task).answer()


planner = ConversableAgent(
    "planner", llm_config=LLMConfig({"model": "gpt-4o-mini"}), functions=[ask_fleet]
)

if __name__ == "__main__":
    task = 'Have someone "say hello to Ada"'
    planner.run(message=task, tools=planner.tools, max_turns=2, user_input=False).process()
