import baton
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

model = ChatOpenAI(model="gpt-4o-mini")


def choose_tone(state: MessagesState) -> dict[str, object]:
    return {"messages": [("user", interrupt("Formal or casual?"))]}


def write(state: MessagesState) -> dict[str, object]:
    return {"messages": [model.invoke(state["messages"])]}


builder = StateGraph(MessagesState).add_sequence([choose_tone, write])
graph = builder.add_edge(START, "choose_tone").compile(name="writer")

agent = baton.adapt(graph, description="Writes memos, letters and announcements")

if __name__ == "__main__":
    agent.run()
