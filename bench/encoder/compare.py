"""Time baton's encoder beside ONNX Runtime, on one thread, in one run.

The four engines take turns on small batches, so that a busy machine slows them
alike. None sees a text twice. Times run from the text to its unit vector.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["TOKENIZERS_PARALLELISM"] = "false"

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

ONNX_MODEL = "Xenova/all-MiniLM-L6-v2"
REFERENCE = "onnxruntime float32"
WINDOW = 256
TURN = 20

Vector = NDArray[np.float32]


@dataclass
class Results:
    """The time and the vector for each of some texts."""

    ms: list[float] = field(default_factory=list)
    vectors: list[Vector] = field(default_factory=list)
    kernels: str = ""


Engine = Callable[[list[str]], Results]


def onnx_engine(file: str, tokenizer: Tokenizer) -> Engine:
    """Load one of the ONNX exports of baton's default model."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(hf_hub_download(ONNX_MODEL, file), options)

    def encode(texts: list[str]) -> Results:
        results = Results()
        for text in texts:
            start = time.perf_counter()
            ids = np.array([tokenizer.encode(text).ids], dtype=np.int64)
            inputs = {
                "input_ids": ids,
                "attention_mask": np.ones_like(ids),
                "token_type_ids": np.zeros_like(ids),
            }
            vector = session.run(None, inputs)[0][0].mean(axis=0)
            results.vectors.append(vector / np.linalg.norm(vector))
            results.ms.append((time.perf_counter() - start) * 1000)
        return results

    return encode


def baton_engine(program: Path, precision: str, stack: ExitStack) -> Engine:
    """Start the Go program, which lasts as long as the stack."""
    process = stack.enter_context(
        subprocess.Popen(
            [program, "-precision", precision, "-vectors"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
    )

    def encode(texts: list[str]) -> Results:
        print(json.dumps(texts), file=process.stdin, flush=True)
        if not (line := process.stdout and process.stdout.readline()):
            raise SystemExit("baton's encoder stopped; its reason is above")
        reply = json.loads(line)
        vectors = [np.array(v, dtype=np.float32) for v in reply["vectors"]]
        return Results(reply["ms"], vectors, reply["kernels"])

    return encode


def take_turns(engines: dict[str, Engine], texts: list[str]) -> dict[str, Results]:
    """Run every engine on every text, after a warm-up."""
    totals = {name: Results() for name in engines}
    for encode in engines.values():
        encode([f"warm up {'a little ' * n}" for n in range(TURN)])
    for start in range(0, len(texts), TURN):
        for name, encode in engines.items():
            turn = encode(texts[start : start + TURN])
            totals[name].ms += turn.ms
            totals[name].vectors += turn.vectors
            totals[name].kernels = turn.kernels
    return totals


def read_texts(path: Path) -> list[str]:
    """Read the distinct tasks of a JSON Lines file, or the lines of any other."""
    lines = [s for s in path.read_text("utf-8-sig").split("\n") if s.strip()]
    if path.suffix == ".jsonl":
        lines = [json.loads(line)["task"] for line in lines]
    texts = list(dict.fromkeys(lines))
    random.Random(0).shuffle(texts)
    return texts


def summarise(results: Results, reference: Results) -> dict[str, float]:
    """Give an engine's speed, and how near its vectors are to the reference."""
    pairs = zip(results.vectors, reference.vectors, strict=True)
    cosines = [float(a @ b) for a, b in pairs]
    median = statistics.median(results.ms)
    return {
        "median_ms": median,
        "speedup": statistics.median(reference.ms) / median,
        "median_cosine": statistics.median(cosines),
        "worst_cosine": min(cosines),
    }


def main() -> None:
    """Print a Markdown table, or JSON."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", type=Path, help="a text a line, or tasks in .jsonl")
    parser.add_argument("--limit", type=int, default=500, help="texts to use")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()

    tokenizer = Tokenizer.from_file(hf_hub_download(ONNX_MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # Past one window the engines do different jobs: ONNX Runtime reads less.
    texts = [t for t in read_texts(args.texts) if len(tokenizer.encode(t)) <= WINDOW]
    if not (texts := texts[: args.limit]):
        parser.error(f"{args.texts} has no text of up to {WINDOW} tokens")

    with ExitStack() as stack:
        program = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bench.exe")
        build = ["go", "build", "-o", str(program), "."]
        subprocess.run(build, cwd=Path(__file__).parent, check=True)
        engines = {
            REFERENCE: onnx_engine("onnx/model.onnx", tokenizer),
            "onnxruntime int8": onnx_engine("onnx/model_quantized.onnx", tokenizer),
            "baton float32": baton_engine(program, "float32", stack),
            "baton int8": baton_engine(program, "int8", stack),
        }
        totals = take_turns(engines, texts)

    rows = {name: summarise(r, totals[REFERENCE]) for name, r in totals.items()}
    run = {
        "texts": len(texts),
        "median_tokens": statistics.median(len(tokenizer.encode(t)) for t in texts),
        "kernels": totals["baton int8"].kernels,
        "onnxruntime": onnxruntime.__version__,
    }
    if args.json:
        print(json.dumps({**run, "engines": rows}))
        return
    print(", ".join(f"{key}: {value}" for key, value in run.items()), end="\n\n")
    print("| Engine | Median ms | Speed-up | Median cosine | Worst cosine |")
    print("|---|---|---|---|---|")
    for name, row in rows.items():
        print("| {} | {:.2f} | {:.1f} | {:.4f} | {:.4f} |".format(name, *row.values()))


if __name__ == "__main__":
    main()
