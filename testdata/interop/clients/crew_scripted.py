"""The CrewAI example, with a model that always delegates."""

import json

import crew
from crewai import BaseLLM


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
    llm = Delegator(model="scripted", url=url, text=text, prompts=[])
    answer = crew.ask(url, key, text, llm)
    if len(llm.prompts) > 1:
        raise RuntimeError(f"the model was told: {llm.prompts[-1]}")
    return answer
