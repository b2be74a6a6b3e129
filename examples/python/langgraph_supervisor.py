"""The workers of a LangGraph supervisor, with the hub in the supervisor's place."""

import baton
from langchain.agents import create_agent

MODEL = "openai:gpt-4o-mini"
flights = create_agent(MODEL, name="flights", system_prompt="You book flights.")
hotels = create_agent(MODEL, name="hotels", system_prompt="You book hotels.")

# In place of: create_supervisor([flights, hotels], model=..., prompt=...).compile()
agents = [
    baton.adapt(flights, description="Books and changes flights and airline seats"),
    baton.adapt(hotels, description="Books and changes hotel rooms"),
]

if __name__ == "__main__":
    baton.run(*agents)
