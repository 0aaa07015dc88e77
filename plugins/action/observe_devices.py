from __future__ import annotations

from . import observe


class ActionModule(observe.ActionModule):
    """It names a Python that is too old in the same way."""
