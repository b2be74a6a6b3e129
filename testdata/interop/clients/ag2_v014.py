"""Calling the hub from AG2 0.14."""

from autogen.a2a import A2aRemoteAgent, HttpxClientFactory


async def ask(url, key, text):
    http = HttpxClientFactory(headers={"Authorization": f"Bearer {key}"})
    hub = A2aRemoteAgent(url, name="hub", client=http, silent=True)
    reply = await hub.a_generate_reply([{"role": "user", "content": text}])
    return reply["content"]
