"""Turn decisions and labels into figures. Every router is scored by this code."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from sets import Label, Place

BINS = 10


@dataclass(frozen=True)
class Decision:
    """A router's best skill, how sure it was, and whether it sent the task there."""

    best: Place | None
    confidence: float
    routed: bool


Judged = Sequence[tuple[Label, Decision]]


def right(label: Label, decision: Decision) -> bool:
    """Report whether the best skill is the label's."""
    return label.place is not None and decision.best == label.place


def share(marks: Sequence[bool]) -> float:
    """Return the share that are true, or 0 of none."""
    return sum(marks) / max(1, len(marks))


def curve(judged: Judged) -> list[tuple[float, float]]:
    """Return coverage and precision at each threshold, from the highest down."""
    in_scope = max(1, sum(label.place is not None for label, _ in judged))
    points, routed, correct, covered = [], 0, 0, 0
    surest_first = sorted(judged, key=lambda pair: -pair[1].confidence)
    # No threshold can part tasks of equal confidence.
    for _, tied in groupby(surest_first, key=lambda pair: pair[1].confidence):
        for label, decision in tied:
            routed += 1
            correct += right(label, decision)
            covered += label.place is not None
        points.append((covered / in_scope, correct / routed))
    return points


def calibration_error(judged: Judged) -> float:
    """Return the gap between confidence and accuracy, averaged over equal bins."""
    stated, achieved = [0.0] * BINS, [0] * BINS
    for label, decision in judged:
        slot = min(BINS - 1, max(0, int(decision.confidence * BINS)))
        stated[slot] += decision.confidence
        achieved[slot] += right(label, decision)
    return sum(abs(s - a) for s, a in zip(stated, achieved, strict=True)) / len(judged)


def figures(judged: Judged) -> dict[str, float]:
    """Return the figures that docs/routing-benchmark.md defines."""
    in_scope = [(label, d) for label, d in judged if label.place]
    found = {
        "top1": share([right(label, d) for label, d in in_scope]),
        "cover_at_95": max((c for c, precision in curve(judged) if precision >= 0.95), default=0),
        "coverage": share([d.routed for _, d in in_scope]),
        "precision": share([right(label, d) for label, d in judged if d.routed]),
        "ece": calibration_error(judged),
    }
    if refused := [not d.routed for label, d in judged if not label.place]:
        found["oos_recall"] = share(refused)
    return found
