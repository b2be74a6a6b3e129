"""Every public name and parameter that a release had is still there."""

import dataclasses
import inspect
import os
from pathlib import Path

import baton

PROMISED = Path(__file__).parents[3] / "testdata" / "promised" / "python.txt"


def described(name, value):
    yield name
    if inspect.isfunction(value) or inspect.ismethod(value):
        yield from (f"{name}({p})" for p in inspect.signature(value).parameters if p != "self")
    elif inspect.isclass(value):
        if dataclasses.is_dataclass(value):
            yield from (
                f"{name}.{f.name}" for f in dataclasses.fields(value) if not f.name.startswith("_")
            )
        for ours in (c for c in value.__mro__ if c.__module__.startswith("baton")):
            for member in vars(ours):
                if member == "__init__" or not member.startswith("_"):
                    yield from described(f"{name}.{member}", getattr(value, member))


def test_the_package_keeps_its_promises():
    lines = {line for name in baton.__all__ for line in described(name, getattr(baton, name))}
    promised = set(PROMISED.read_text().split())
    assert not promised - lines, "these were promised, and have gone"
    if os.environ.get("BATON_PROMISE"):
        PROMISED.write_text("\n".join(sorted(lines)) + "\n")
    else:
        assert not lines - promised, "hide these, or run with BATON_PROMISE=1 to promise them"
