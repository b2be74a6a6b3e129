"""An LLM supervisor: what its prompt costs and, given an endpoint, how it does."""

import json
import re
import statistics
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from scoring import Decision, Judged
from sets import Label, Place, Set

INSTRUCTION = "Pick the skill that should handle the task. Reply with its number, or 0 if none."


def prompt(s: Set) -> str:
    """List the cards as briefly as a supervisor could: no tags, examples or schemas."""
    lines, number = [INSTRUCTION], 0
    for card in s.cards:
        about = card.get("description", "")
        lines.append(f"{card['name']}: {about}")
        for skill in card["skills"]:
            number += 1
            name, detail = skill.get("name", skill["id"]), skill.get("description", "")
            repeats = detail in ("", about, name)
            lines.append(f" {number}. {name}" + ("" if repeats else f": {detail}"))
    return "\n".join(lines)


def tokens_a_task(s: Set, count: Callable[[str], int]) -> float:
    """Return the mean size of the prompt with a task."""
    return count(prompt(s)) + statistics.mean(count(label.task) for label in s.test)


@dataclass(frozen=True)
class Endpoint:
    """A model behind an OpenAI-compatible chat API."""

    url: str
    model: str
    key: str = ""

    def ask(self, system: str, task: str) -> tuple[str, int | None]:
        """Return the reply, and the tokens that the server says it used."""
        messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]
        request = urllib.request.Request(
            self.url.rstrip("/") + "/chat/completions",
            json.dumps({"model": self.model, "messages": messages}).encode(),
            {"Content-Type": "application/json"},
        )
        if self.key:
            request.add_unredirected_header("Authorization", f"Bearer {self.key}")
        try:
            with urllib.request.urlopen(request, timeout=300) as response:
                reply = json.load(response)
            used = (reply.get("usage") or {}).get("total_tokens")
            return reply["choices"][0]["message"]["content"] or "", used
        except (urllib.error.URLError, TimeoutError, ValueError, LookupError) as error:
            raise SystemExit(f"the supervisor's endpoint gave no answer: {error}") from None


def choice(reply: str, places: Sequence[Place]) -> Place | None:
    """Read the number in a reply. One that names no skill is an abstention."""
    number = re.search(r"\d{1,9}", reply.rpartition("</think>")[2])
    return places[int(number[0]) - 1] if number and 0 < int(number[0]) <= len(places) else None


def run(s: Set, labels: Sequence[Label], endpoint: Endpoint) -> tuple[Judged, dict[str, float]]:
    """Return the supervisor's decisions, and what one cost."""
    system, places = prompt(s), list(s.skills())
    judged, times, tokens = [], [], []
    for label in labels:
        start = time.perf_counter()
        reply, used = endpoint.ask(system, label.task)
        times.append((time.perf_counter() - start) * 1000)
        best = choice(reply, places)
        judged.append((label, Decision(best, float(best is not None), best is not None)))
        if used is not None:
            tokens.append(used)
    cost = {"median ms": statistics.median(times)}
    return judged, cost | ({"billed tokens": statistics.mean(tokens)} if tokens else {})
