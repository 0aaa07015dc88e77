"""TypedDict for code that runs on hosts. Python 3.7 lacks it, and later ones would spend time on it in every call."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from typing import TypedDict
else:

    class TypedDict:
        def __init_subclass__(cls, total=True):
            pass

        def __new__(cls, **values):
            return values


__all__ = ["TypedDict"]
