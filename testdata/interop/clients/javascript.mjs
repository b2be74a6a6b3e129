// Calling the hub with the official JavaScript SDK, @a2a-js/sdk.

import { Message, TaskState } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

async function connect(url, key) {
  const client = await new ClientFactory().createFromUrl(url);
  const options = { serviceParameters: { Authorization: `Bearer ${key}` } };
  return { client, options };
}

const message = (text) =>
  Message.fromJSON({ messageId: crypto.randomUUID(), role: "ROLE_USER", parts: [{ text }] });

const textOf = (parts = []) =>
  parts.map(({ content }) => (content.$case === "text" ? content.value : "")).join("");

function answer({ status, artifacts }) {
  if (status.state !== TaskState.TASK_STATE_COMPLETED) {
    throw new Error(`${TaskState[status.state]}: ${textOf(status.message?.parts)}`);
  }
  return artifacts.map(({ parts }) => textOf(parts)).join("");
}

// Streams a task, and returns its answer.
export async function ask(url, key, text) {
  const { client, options } = await connect(url, key);
  const artifacts = new Map();
  let status;
  for await (const { payload } of client.sendMessageStream({ message: message(text) }, options)) {
    const { artifact, append } = payload.value;
    if (payload.$case !== "artifactUpdate") status = payload.value.status;
    else if (append) artifacts.get(artifact.artifactId).parts.push(...artifact.parts);
    else artifacts.set(artifact.artifactId, artifact);
  }
  return answer({ status, artifacts: [...artifacts.values()] });
}

// Sends a task, waits for it, and returns its answer.
export async function send(url, key, text) {
  const { client, options } = await connect(url, key);
  return answer(await client.sendMessage({ message: message(text) }, options));
}

// Sends a task without waiting, and returns its id.
export async function start(url, key, text) {
  const { client, options } = await connect(url, key);
  const request = { message: message(text), configuration: { returnImmediately: true } };
  return (await client.sendMessage(request, options)).id;
}

export async function get(url, key, id) {
  const { client, options } = await connect(url, key);
  return answer(await client.getTask({ id }, options));
}

export async function cancel(url, key, id) {
  const { client, options } = await connect(url, key);
  return TaskState[(await client.cancelTask({ id }, options)).status.state];
}
