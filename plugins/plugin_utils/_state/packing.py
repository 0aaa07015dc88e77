"""Every step reads and writes the run's file. This spares a large rollout the parts that few of its steps look at."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

_PACKED = "_packed"


def unpacked_on_use(*names: str) -> Callable[[T], T]:
    """For a frozen dataclass. When an instance is unpickled, these fields stay bytes until one of them is read."""

    def state_of(instance: object) -> dict[str, Any]:
        state = vars(instance)
        if _PACKED in state:
            return state
        rest = {name: value for name, value in state.items() if name not in names}
        return {**rest, _PACKED: pickle.dumps({name: state[name] for name in names})}

    def decorate(cls: T) -> T:
        for name, value in {"__getstate__": state_of, **{name: _PackedField(name) for name in names}}.items():
            setattr(cls, name, value)
        return cls

    return decorate


class _PackedField:
    """Python asks it only while the instance itself lacks the field."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> object:
        if instance is None:
            return self
        state = vars(instance)
        state.update(pickle.loads(state.pop(_PACKED)))
        return state[self._name]
