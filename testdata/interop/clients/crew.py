"""Calling the hub from CrewAI, whose model decides when to delegate."""

from crewai import Agent, Task
from crewai.a2a import A2AClientConfig
from crewai.a2a.auth import BearerTokenAuth


def ask(url, key, text, llm):
    hub = A2AClientConfig(
        endpoint=url,
        auth=BearerTokenAuth(token=key),
        trust_remote_completion_status=True,
    )
    agent = Agent(role="Dispatcher", goal="Get tasks done", backstory="", llm=llm, a2a=hub)
    return agent.execute_task(Task(description=text, expected_output="The answer"))
