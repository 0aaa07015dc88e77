"""Where a run keeps its state between tasks: in Ansible's private temporary directory, which goes when it ends.

In variables, Ansible would copy and walk the whole fleet's data for every host and task. No secret is kept here.
"""

from __future__ import annotations

import fcntl
import hashlib
import pickle
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar, cast

from ansible import constants

from ...module_utils._messages import Lock
from .._jobs.stage import End, Stage
from .._reports.monitoring import MonitoringFiles
from .._state.calls import Call, Reply

T = TypeVar("T")


class Outlook(NamedTuple):
    """What the loop needs of a stage to hand its calls out."""

    role: str = "plan"
    calls: Sequence[Call] = ()
    more_hosts: Sequence[str] = ()
    steps_ahead: int = 1

    @property
    def is_at_turn(self) -> bool:
        return self.role == "tasks"


@dataclass
class Run:
    job: str
    hosts: Sequence[str]
    outlook: Outlook = field(default_factory=Outlook)
    # A stage grows with the fleet, so only a task that advances the stage unpacks it.
    packed_stage: bytes = b""
    # Whether the stage's calls have been handed out, so that their replies are to be taken in.
    awaits_replies: bool = False
    # How often the playbook's task has been given calls.
    tasks_taken: int = 0
    # What the stages have left for a task's result, and no task has returned yet.
    results: dict[str, object] = field(default_factory=dict)

    def stage(self) -> Stage:
        return cast(Stage, pickle.loads(self.packed_stage))

    def move_to(self, stage: Stage) -> None:
        self.outlook = Outlook(stage.role, stage.calls, stage.more_hosts, stage.steps_ahead())
        self.packed_stage = pickle.dumps(stage)


class Errand(NamedTuple):
    """One item of the task that calls the hosts."""

    host: str
    label: str
    # The number of the call, and the call. A worker of a crew gets its calls step by step instead.
    number: int = 0
    call: Call | None = None

    @property
    def weight(self) -> int:
        return self.call.weight if self.call else 1


@dataclass(frozen=True)
class LoopState:
    """What the playbook's loop needs to know."""

    # How many steps to take before asking again. None are left at 0.
    steps: int = 0
    # The hosts for the next play.
    hosts: Sequence[str] = ()
    # How many calls, one after the other, it takes until every host has had its turn.
    rounds: int = 1
    # The hosts that a crew has a worker for, if a crew makes the calls.
    crew: Sequence[str] = ()
    # The last role whose work is to be done.
    until: str = "plan"
    # Whether the run waits for hosts to take their turn at Ansible's own tasks.
    is_at_turn: bool = False


class FileMap(Generic[T]):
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

    def has(self, key: object = "") -> bool:
        return self.path(key).exists()

    def remove(self, key: object = "") -> None:
        self.path(key).unlink()

    def keys(self, candidates: Iterable[str]) -> list[str]:
        """Those of the candidates that have a value."""
        return [key for key in candidates if self.has(key)] if self._directory.exists() else []

    def need(self, key: object = "") -> T:
        value = self.get(key)
        if value is None:
            raise RuntimeError("the role npufleet.ascend.plan has to run first")
        return value

    def clear(self) -> None:
        shutil.rmtree(self._directory, ignore_errors=True)


RUN, LOCK, STEP, END = FileMap[Run]("run"), FileMap[Lock]("lock"), FileMap[LoopState]("loop"), FileMap[End]("end")
# By host of the play, what it carries in the current task. By number, the replies of the current step.
ERRANDS, REPLIES = FileMap[list[Errand]]("errands"), FileMap[Reply]("replies")
# Of a crew. By host: the calls that its worker has yet to finish, by number, and that its worker has begun.
OPEN_CALLS, ARRIVED = FileMap[dict[int, Call]]("open"), FileMap[bool]("arrived")
DISMISSED = FileMap[bool]("dismissed")
NEWS = FileMap[bool]("news")
# By subject, when its progress was last shown. By host, that it was changed through another host of the play.
SHOWN, CHANGED = FileMap[float]("shown"), FileMap[bool]("changed")
# A host of the play in which the run began.
RUN_HOST = FileMap[str]("host")
# The files for Prometheus. The task that ends the planning may be one that registers no result.
MONITORING = FileMap[MonitoringFiles]("monitoring")
# The hosts for the last play.
MARKED = FileMap[list[str]]("marked")


@contextmanager
def exclusively() -> Iterator[None]:
    """Keeps the run's other workers out of their own such blocks."""
    with LOCK.path().open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
