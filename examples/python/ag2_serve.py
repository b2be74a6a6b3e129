import baton
from ag2 import Agent
from ag2.config import OpenAIConfig

config = OpenAIConfig(model="gpt-4o-mini", streaming=True)
translator = Agent("translator", "Translate what you are given.", config=config)

agent = baton.adapt(translator, description="Translates text between languages")

if __name__ == "__main__":
    agent.run()
