"""Calling the hub from AG2 1.x."""

from ag2 import Agent
from ag2.a2a import A2AConfig


async def ask(url, key, text):
    config = A2AConfig(card_url=url, headers={"Authorization": f"Bearer {key}"})
    reply = await Agent("hub", config=config).ask(text)
    return reply.body
