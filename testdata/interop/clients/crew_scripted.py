"""The CrewAI example, with a model that always delegates."""

import json

import crew
from crewai import BaseLLM
from crewai.a2a import A2AClientConfig


class Delegator(BaseLLM):
    """Delegates once. If it is asked again, it keeps what it was told."""

    url: str
    text: str
    prompts: list

    def call(self, messages, *args, **kwargs):
        self.prompts.append(messages[-1]["content"])
        first = len(self.prompts) == 1
        return json.dumps({"a2a_ids": [self.url], "message": self.text, "is_a2a": first})


def ask(url, key, text):
    named = A2AClientConfig(endpoint=url).endpoint  # as the model's prompt spells it
    llm = Delegator(model="scripted", url=named, text=text, prompts=[])
    answer = crew.ask(url, key, text, llm)
    if len(llm.prompts) > 1:
        raise RuntimeError(f"the model was told: {llm.prompts[-1]}")
    return answer
