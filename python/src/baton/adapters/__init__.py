"""Adapters, which tell `adapt` how to serve a kind of object."""

from __future__ import annotations

import importlib

from .._errors import SetupError
from ._base import Adapter, lineage
from ._plain import CallableAdapter, MethodAdapter

__all__ = ["Adapter", "register_adapter"]

_registered: list[Adapter] = []

# A framework's adapters are imported only for an object that comes from it.
_MODULES = {
    "crewai": "._crewai",
    "langgraph": "._langgraph",
    "autogen_agentchat": "._agentchat",
    "ag2": "._ag2",
    "autogen": "._ag2_classic",
}


def register_adapter(adapter: Adapter) -> None:
    """Have `adapt` try an adapter before the built-in ones, and those registered earlier."""
    _registered.insert(0, adapter)


def adapter_for(obj: object) -> Adapter:
    candidates = list(_registered)
    for package in lineage(obj) & _MODULES.keys():
        candidates += importlib.import_module(_MODULES[package], __name__).ADAPTERS
    for adapter in (*candidates, MethodAdapter(), CallableAdapter()):
        if adapter.matches(obj):
            return adapter
    fixes = [f"pass the result of its {m}()" for m in ("compile", "crew") if hasattr(obj, m)]
    raise SetupError(
        f"no adapter knows a {type(obj).__name__}, which is not callable and has no run, invoke "
        f"or kickoff: {fixes[0] if fixes else 'write a baton.Adapter, and register_adapter() it'}"
    )
