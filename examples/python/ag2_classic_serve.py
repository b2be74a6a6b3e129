import baton
from autogen import ConversableAgent, LLMConfig

editor = ConversableAgent(
    "editor",
    description="Corrects spelling, grammar and style",
    llm_config=LLMConfig({"model": "gpt-4o-mini", "stream": True}),
)

agent = baton.adapt(editor)

if __name__ == "__main__":
    agent.run()
