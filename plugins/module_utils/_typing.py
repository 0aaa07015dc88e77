"""TypedDict, which Python 3.7 lacks. There it only has to be a base class: mypy does the checking."""

import sys

if sys.version_info >= (3, 8):
    from typing import TypedDict
else:

    class TypedDict:
        def __init_subclass__(cls, total=True):
            pass


__all__ = ["TypedDict"]
