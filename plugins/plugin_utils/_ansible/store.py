"""Where a run keeps its state between tasks: in Ansible's private temporary directory, which goes when it ends.

In variables, Ansible would copy and walk the whole fleet's data for every host and task. No secret is kept here.
"""

from __future__ import annotations

import hashlib
import pickle
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar, cast

from ansible import constants

from ...module_utils._messages import Lock
from .._jobs.stage import End, Stage
from .._state.calls import Call, Reply

T = TypeVar("T")

# In CALLS, for a step in which one host carries all calls.
ANY_HOST = ""


@dataclass
class Run:
    job: str
    stage: Stage
    hosts: Sequence[str]
    # Whether the stage's calls have been handed out, so that their replies are to be taken in.
    awaits_replies: bool = False
    steps_taken: int = 0


@dataclass(frozen=True)
class Step:
    """What the playbook's loop needs to know."""

    # How many steps to take before asking again. None are left at 0.
    steps: int = 0
    # The hosts for the next play.
    hosts: Sequence[str] = ()
    # How many calls, one after the other, it takes until every host has had its turn.
    rounds: int = 1
    # Then the other hosts of the play are left out of the task, which saves their time and their lines of output.
    one_host_carries_all: bool = True


class Shelf(Generic[T]):
    """Values of one type, each in a file named after its key."""

    def __init__(self, name: str) -> None:
        self._directory = Path(constants.DEFAULT_LOCAL_TMP, "npufleet-ascend", name)

    def path(self, key: object = "") -> Path:
        return self._directory / hashlib.sha256(str(key).encode(errors="replace")).hexdigest()[:32]

    def put(self, value: T, key: object = "") -> None:
        self._directory.mkdir(parents=True, exist_ok=True)
        self.path(key).write_bytes(pickle.dumps(value))

    def get(self, key: object = "") -> T | None:
        try:
            return cast(T, pickle.loads(self.path(key).read_bytes()))
        except (FileNotFoundError, EOFError):
            return None

    def keys(self, candidates: Iterable[str]) -> list[str]:
        """Those of the candidates that have a value."""
        return [key for key in candidates if self.path(key).exists()] if self._directory.exists() else []

    def need(self, key: object = "") -> T:
        value = self.get(key)
        if value is None:
            raise RuntimeError("the role npufleet.ascend.plan has to run first")
        return value

    def clear(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


RUN, LOCK, STEP, END = Shelf[Run]("run"), Shelf[Lock]("lock"), Shelf[Step]("loop"), Shelf[End]("end")
# Of the current step. By host of the play: the calls that it carries, by number. By number: the reply.
CALLS, REPLIES = Shelf[dict[int, Call]]("calls"), Shelf[Reply]("replies")
NEWS = Shelf[bool]("news")
# By subject, when its progress was last shown. By host, that it was changed through another host of the play.
SHOWN, CHANGED = Shelf[float]("shown"), Shelf[bool]("changed")
# The hosts for the last play.
MARKED = Shelf[list[str]]("marked")


def calls_for(carrier: str) -> dict[int, Call]:
    return CALLS.get(carrier) or CALLS.get(ANY_HOST) or {}
