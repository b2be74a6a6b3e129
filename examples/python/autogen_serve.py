import baton
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient

model = OpenAIChatCompletionClient(model="gpt-4o-mini")
coder = AssistantAgent("coder", model, description="Writes Python code.")
reviewer = AssistantAgent("reviewer", model, description="Reviews code and fixes its bugs.")
team = RoundRobinGroupChat([coder, reviewer], name="programmers", max_turns=2)

agent = baton.adapt(team)

if __name__ == "__main__":
    agent.run()
