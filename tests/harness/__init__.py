"""Runs the plugin inside a host process, against a model provider whose faults can be switched.

docs/testing.md shows how to use it.
"""

from .chat import Chat, PendingTurn, Turn
from .host import PLUGIN, Host
from .installation import Installation, real_installation, standin_installation
from .polling import eventually
from .pool import HostPool
from .process import HostError
from .provider import Provider
from .replies import answer, carry_on, tool

__all__ = [
    "PLUGIN",
    "Chat",
    "Host",
    "HostError",
    "HostPool",
    "Installation",
    "PendingTurn",
    "Provider",
    "Turn",
    "answer",
    "carry_on",
    "eventually",
    "real_installation",
    "standin_installation",
    "tool",
]
