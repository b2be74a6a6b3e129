"""The peers, as PyPI has them, on the same model as baton."""

import dbm.dumb
import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import agent2society
import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from semantic_router import IndexedRouter, Route
from semantic_router.encoders import DenseEncoder
from tokenizers import Tokenizer

from scoring import Decision
from sets import Label, Place, Set

MODEL = "Xenova/all-MiniLM-L6-v2"
WINDOW = 256
SOCIETY_MIN_SCORE = 0.05
"""The default of agent2society.Society, below which it abstains."""

Embed = Callable[[Sequence[str]], list[list[float]]]
Router = Callable[[str], Decision]


def onnx() -> Embed:
    """Load the default model in float32, on one thread."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(WINDOW)
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    def one(text: str) -> list[float]:
        ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        vector: list[float] = (mean / np.linalg.norm(mean)).tolist()
        return vector

    return lambda texts: [one(text) for text in texts]


def remembering(embed: Embed, path: Path) -> Embed:
    """Keep vectors on disk, for the accuracy figures. Timed runs never use this."""
    kept = dbm.dumb.open(str(path))  # noqa: SIM115 - it lasts as long as the run

    def one(text: str) -> list[float]:
        key = hashlib.sha256(f"{MODEL} {text}".encode()).hexdigest()
        if key not in kept:
            kept[key] = np.array(embed([text])[0], dtype=np.float32).tobytes()
        vector: list[float] = np.frombuffer(kept[key], dtype=np.float32).tolist()
        return vector

    return lambda texts: [one(text) for text in texts]


def examples(s: Set, labels: Sequence[Label]) -> dict[Place, list[str]]:
    """Return each skill's own examples, then the tasks labelled as its."""
    texts = {place: list(skill.get("examples") or []) for place, skill in s.skills().items()}
    for label in labels:
        if label.place:
            texts[label.place].append(label.task)
    return texts


def society(s: Set, embed: Embed | None, labels: Sequence[Label] = ()) -> Router:
    """Return agent2society's router: its own TF-IDF, or with embed as its embed_fn."""
    graph, texts = agent2society.CapabilityGraph(), examples(s, labels)
    for card in s.cards:
        skills = [k | {"examples": texts[card["name"], k["id"]]} for k in card["skills"]]
        # It needs a 0.3 card's url, which routing never calls.
        graph.add_agent(agent2society.parse_card(card | {"skills": skills, "url": "local:"}))
    router = agent2society.Router(graph, embed_fn=embed)

    def decide(task: str) -> Decision:
        best = router.route(task)[0]
        return Decision((best.agent, best.skill_id), best.score, best.score >= SOCIETY_MIN_SCORE)

    return decide


def semantic(s: Set, embed: Embed, labels: Sequence[Label] = ()) -> Router:
    """Return semantic-router's. Labels become utterances, and calibrate it."""

    class Encoder(DenseEncoder):
        def __call__(self, docs: list[Any]) -> list[list[float]]:
            return embed(docs)

    skills = s.skills()
    names = {place: str(n) for n, place in enumerate(skills)}
    places = {name: place for place, name in names.items()}

    def index(learned: Sequence[Label]) -> IndexedRouter:
        routes = []
        for place, texts in examples(s, learned).items():
            heading = f"{skills[place].get('name', '')}: {skills[place].get('description', '')}"
            routes.append(Route(name=names[place], utterances=[heading, *texts]))
        return IndexedRouter(Encoder(name=MODEL), routes, aggregation="sum")

    router = index(labels)
    if labels:
        # It must be calibrated on tasks that it has not stored.
        held = labels[::4]
        rehearsal = index([label for n, label in enumerate(labels) if n % 4])
        rehearsal.fit([t.task for t in held], [t.place and names[t.place] for t in held])
        router.calibrator = rehearsal.calibrator

    def decide(task: str) -> Decision:
        choice = router(task)
        assert not isinstance(choice, list) and choice.name and choice.confidence is not None
        return Decision(
            places[choice.name], choice.confidence, not labels or choice.confidence >= 0.5
        )

    return decide
