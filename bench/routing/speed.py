"""Time decisions on one thread. Routers take turns, so a busy machine slows them alike."""

import json
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import peers
import subject
from sets import Set, write_lines

TURN = 20
Timer = Callable[[list[str]], list[float]]
"""Decides each text, and returns the milliseconds that each took."""


def in_process(router: peers.Router) -> Timer:
    """Time a peer."""

    def one(text: str) -> float:
        start = time.perf_counter()
        router(text)
        return (time.perf_counter() - start) * 1000

    return lambda texts: [one(text) for text in texts]


def in_go(command: list[str | Path], stack: ExitStack) -> Timer:
    """Start main.go, which lasts as long as the stack."""
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
    stack.enter_context(process)

    def timer(texts: list[str]) -> list[float]:
        print(json.dumps(texts), file=process.stdin, flush=True)
        if not (line := process.stdout and process.stdout.readline()):
            raise SystemExit("baton's timer stopped; its reason is above")
        times: list[float] = json.loads(line)
        return times

    return timer


def decisions(s: Set, scratch: Path, limit: int) -> dict[str, float]:
    """Return each router's median time from a new text to its decision."""
    texts = list(dict.fromkeys(label.task for label in s.test))
    random.Random(0).shuffle(texts)
    texts = texts[:limit]
    program, embed = subject.build("./bench/routing", scratch), peers.onnx()
    agents = write_lines(scratch / "timed.jsonl", s.cards)
    with ExitStack() as stack:
        timers = {
            "agent2society": in_process(peers.society(s, None)),
            "baton, lexical": in_go([program, "-lexical", agents], stack),
            "agent2society, embed_fn": in_process(peers.society(s, embed)),
            "semantic-router": in_process(peers.semantic(s, embed)),
            "baton": in_go([program, agents], stack),
        }
        times: dict[str, list[float]] = {name: [] for name in timers}
        for timer in timers.values():
            timer([f"warm up {'a little ' * n}" for n in range(TURN)])
        for start in range(0, len(texts), TURN):
            for name, timer in timers.items():
                times[name] += timer(texts[start : start + TURN])
    return {name: statistics.median(ms) for name, ms in times.items()}


def encoders(s: Set, scratch: Path, limit: int) -> str:
    """Return the table of bench/encoder/compare.py."""
    tasks = write_lines(scratch / "tasks.jsonl", (label.row() for label in s.test))
    compare = subject.ROOT / "bench" / "encoder" / "compare.py"
    command = [sys.executable, str(compare), str(tasks), f"--limit={limit}"]
    return subprocess.check_output(command, text=True)


def large_fleet() -> dict[str, float]:
    """Return the milliseconds to rank 100,000 made-up skills, encoding aside."""
    pattern = "^BenchmarkIndex$/vectors/100000/^rank$"
    command = [
        "go",
        "test",
        "./route",
        "-run=^$",
        f"-bench={pattern}",
        "-benchtime=1000x",
        "-cpu=1",
    ]
    output = subprocess.check_output(command, cwd=subject.ROOT, encoding="utf-8")
    return {name: float(us) / 1000 for us, name in re.findall(r"([\d.]+) (p\d+)-µs", output)}
