"""How baton holds up on fleets other than the set's own."""

import random
from dataclasses import replace
from pathlib import Path

import subject
from scoring import Decision, calibration_error, figures
from sets import Label, Set

SIZES = (1, 3, 10, 30)
TASKS_A_SIZE = 700


def random_fleets(program: Path, s: Set) -> dict[str, float]:
    """Return the calibration error on small fleets, with one task in seven out of scope."""
    errors, chance = {}, random.Random(0)
    places = list(dict.fromkeys(label.place for label in s.test if label.place))
    for size in (size for size in SIZES if size < len(places)):
        pooled: list[tuple[Label, Decision]] = []
        while len(pooled) < TASKS_A_SIZE:
            drawn = set(chance.sample(places, size))
            inside = [label for label in s.test if label.place in drawn]
            inside = chance.sample(inside, min(len(inside), 120))
            others = [Label(label.task, None) for label in s.test if label.place not in drawn]
            count = min(len(others), int(len(inside) / 6 + chance.random()))
            fleet = replace(s.keeping(drawn), test=inside + chance.sample(others, count))
            pooled += subject.route(program, fleet)
        errors[f"ece, random fleets of {size}"] = calibration_error(pooled)
    return errors


def crowding(program: Path, s: Set) -> dict[str, float]:
    """Label every other skill, and see what becomes of the rest."""
    labelled = set(list(s.skills())[::2])
    half = replace(
        s,
        train=[label for label in s.train if label.place in labelled],
        test=[label for label in s.test if label.place and label.place not in labelled],
    )
    return {
        "top1 of every other skill": figures(subject.route(program, half))["top1"],
        "the same, once the rest have labels": figures(subject.route(program, half, learn="train"))[
            "top1"
        ],
    }


def twins(program: Path, s: Set) -> dict[str, float]:
    """Add every agent again under another name."""
    doubled = replace(s, cards=s.cards + [c | {"name": f"{c['name']} 2"} for c in s.cards])
    return {
        "coverage": figures(subject.route(program, s))["coverage"],
        "coverage, every agent twice": figures(subject.route(program, doubled))["coverage"],
    }


def run(program: Path, s: Set) -> dict[str, float]:
    """Run every study that the set has the labels for."""
    found = twins(program, s)
    if s.train:
        found |= crowding(program, s) | random_fleets(program, s)
    return found
