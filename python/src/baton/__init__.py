"""Write agents for the baton hub, serve framework objects through it, and send it tasks."""

from ._adapt import adapt
from ._agent import Agent, run
from ._client import AsyncClient, Client
from ._context import Context, current
from ._errors import BatonError, Failure, HubError, SetupError, TaskError
from ._values import (
    Card,
    Decision,
    Explanation,
    Handoff,
    Match,
    Part,
    Skill,
    Step,
    Task,
    Turn,
    Verdict,
)
from .adapters import Adapter, register_adapter

__all__ = [
    "Adapter",
    "Agent",
    "AsyncClient",
    "BatonError",
    "Card",
    "Client",
    "Context",
    "Decision",
    "Explanation",
    "Failure",
    "Handoff",
    "HubError",
    "Match",
    "Part",
    "SetupError",
    "Skill",
    "Step",
    "Task",
    "TaskError",
    "Turn",
    "Verdict",
    "adapt",
    "current",
    "register_adapter",
    "run",
]
