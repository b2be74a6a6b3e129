import json

import baton
from langchain.agents import create_agent
from test_agentchat import assistant
from test_crewai import crew


def passing_to(agent):
    def hand_on(task: str) -> str:
        """Hand the task on."""
        return f"{agent} says {baton.current().delegate_sync(task, agent=agent).text}"

    return hand_on


def test_a_delegation_across_frameworks_is_traced_as_one_tree(stage, hub, alice):
    def serve(obj, name):
        stage.adapt(obj, name=name, token=hub.key(f"{name}-owner", "agent"))

    serve(crew(tool=passing_to("graph")), "crew")
    serve(create_agent("openai:gpt-4o-mini", tools=[passing_to("assistant")]), "graph")
    serve(assistant(tool=passing_to("function")), "assistant")
    serve(lambda text: text.upper(), "function")

    task = alice.run("#parcel", agent="crew")
    assert task.answer() == "graph says assistant says function says #PARCEL"

    for key in (hub.keys["alice"], hub.admin_key):
        events = json.loads(hub.command("trace", task.session, "--json", key=key))
        hops = [event for event in events if event["kind"] == "decision"]
        assert [hop["agent"] for hop in hops] == ["crew", "graph", "assistant", "function"]
        assert [hop["parent"] for hop in hops[1:]] == [hop["task"] for hop in hops[:-1]]
        lines = hub.command("trace", task.session, key=key).splitlines()
        indents = [line.index(hop["task"]) for hop in hops for line in lines if hop["task"] in line]
        assert sorted(set(indents)) == [indents[0] + 2 * depth for depth in range(4)]
