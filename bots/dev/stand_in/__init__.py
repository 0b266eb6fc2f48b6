"""What answers on the page when there is no model key. It follows scripts, and understands nothing."""

from ....sandbox import ModelRequest
from ....sandbox.model import Scripted
from . import anything, planning, shapes, support
from .scene import Scene

__all__ = ["respond"]

_SCRIPTS = (support.respond, planning.respond, shapes.respond)


def respond(request: ModelRequest) -> Scripted:
    scene = Scene(request)
    return next((reply for script in _SCRIPTS if (reply := script(scene))), None) or anything.respond(scene)
