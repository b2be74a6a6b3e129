"""The shapes of the agent network's frames."""

from __future__ import annotations

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass

from ._errors import Failure
from ._values import Json, Part, Skill

MAX_FRAME = 32 << 20


@dataclass(frozen=True)
class Delivery:
    """One `task.execute`: a task, or the reply to its question."""

    task: str
    attempt: str
    session: str
    skill: str
    sender: str
    is_reply: bool
    parts: Sequence[Part]
    metadata: Json
    brief: Json

    @classmethod
    def from_json(cls, params: Json) -> Delivery:
        message, notes = params["message"], params.get("metadata") or {}
        return cls(
            task=params["id"],
            attempt=params["attempt"],
            session=params.get("sessionId") or params["id"],
            skill=notes.get("skill_id") or "",
            sender=notes.get("sender_id") or "",
            is_reply=bool(params.get("reply")),
            parts=[_read_part(part) for part in message.get("parts") or ()],
            metadata=message.get("metadata") or {},
            brief=params.get("brief") or {},
        )

    @property
    def text(self) -> str:
        """The text parts or, in a message with none, its data as JSON."""
        data = (json.dumps(p.data, ensure_ascii=False) for p in self.parts if p.data is not None)
        return "\n".join(p.text for p in self.parts if p.text) or "\n".join(data)


def _read_part(raw: Json) -> Part:
    file = raw.get("file") or {}
    return Part(
        text=raw.get("text") or "",
        data=raw.get("data"),
        content=base64.b64decode(file["bytes"]) if file.get("bytes") is not None else None,
        url=file.get("uri") or "",
        filename=file.get("name") or "",
        media_type=file.get("mimeType") or "",
    )


def write_part(part: Part) -> Json:
    if part.data is not None:
        return {"type": "data", "data": part.data}
    if part.content is None and not part.url:
        return {"type": "text", "text": part.text}
    file = {"name": part.filename, "mimeType": part.media_type}
    if part.content is None:
        return {"type": "file", "file": file | {"uri": part.url}}
    return {"type": "file", "file": file | {"bytes": base64.b64encode(part.content).decode()}}


def status(state: str, text: str) -> Json:
    parts = [write_part(Part(text))] if text else []
    return {"status": {"state": state, "message": {"role": "agent", "parts": parts}}}


def frame(method: str, params: Json, id: str | None = None) -> str:
    body = {"jsonrpc": "2.0", "method": method, "params": params} | ({"id": id} if id else {})
    # Half a surrogate pair, as from a token cut in two, has no UTF-8.
    encoded = json.dumps(body, ensure_ascii=False, allow_nan=False).encode(errors="replace")
    if len(encoded) > MAX_FRAME:
        raise Failure(f"the agent's output is over {MAX_FRAME >> 20} MiB: send a URL instead")
    return encoded.decode()


def card(name: str, description: str, skills: Sequence[Skill]) -> Json:
    return {
        "name": name,
        "description": description,
        "capabilities": {"streaming": True},
        "skills": [
            {
                "id": skill.id,
                "name": skill.name or skill.id,
                "description": skill.description,
                "tags": list(skill.tags),
                "examples": list(skill.examples),
            }
            for skill in skills
        ],
    }
