"""The state of a rollout: one record for each task, and the rules of each service."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import islice
from typing import NamedTuple

from ...module_utils._findings import Finding
from ...module_utils._formats import Deployment, RecordedPlace
from ...module_utils._host.locks import SECONDS
from ...module_utils._load.messages import Baseline
from ...module_utils._messages import HistoryUpdate, Lock
from .._planner.layout import ReplicaKey
from .._state.calls import NoAnswer
from .._state.packing import unpacked_on_use
from .._state.questions import KEEPERS
from .change import Change, Task
from .steps import Phase, Step


class Status(Enum):
    """Where a task is heading. When it has no steps left, this is how it ended."""

    WAITING = "waiting"
    FORWARD = "done"
    # It answered when it was asked again, so nothing was done to it.
    SPARED = "up to date; it answered a second request"
    # Another task failed first, so this task was never begun, or only drained and put back.
    SKIPPED = "not touched"
    # It failed before anything had left, and the old replica was put back.
    KEPT = "failed, and was left as it was"
    GOING_BACK = "failed, and was rolled back"
    # It had left to make room for a replica that then failed.
    COMING_BACK = "stopped, and started again"
    # It runs, but something else went wrong, such as its admission.
    UNFINISHED = "not finished"
    DOWN = "failed, and is down"


class Failure(NamedTuple):
    finding: Finding
    # The members' last log lines and the first cause in them.
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Record:
    task: Task
    # The steps that are left. The first holds only those of its orders that are not done yet.
    steps: Sequence[Step]
    status: Status = Status.WAITING
    # When the current step was first sent, and since when one of its orders has been doubtful.
    since: float | None = None
    doubt_since: float | None = None
    # By host, the state that its waiting order last had.
    last_seen: Mapping[str, str] = field(default_factory=dict)
    # The hosts on which an order of the current step has failed once, and is given again.
    retried: frozenset[str] = frozenset()
    # Whether an order to stop or start a member has been sent, and whether one has been carried out.
    is_touched: bool = False
    has_left: bool = False
    # Whether a member that failed could not be stopped.
    is_stuck: bool = False
    # Whether a replica that was to leave could be stopped on only some of its hosts.
    is_half_stopped: bool = False
    # Whether it takes back what this same run has done.
    is_undoing: bool = False
    failures: Sequence[Failure] = ()
    # For the summary: what the new generation changes, what it answered, and what the gate found.
    differences: Sequence[str] = ()
    answer: str = ""
    verdict: str = ""
    # Also for the summary: the time that each phase took, and why the weights were not read ahead.
    seconds: Mapping[Phase, float] = field(default_factory=dict)
    reading_note: str = ""

    @property
    def change(self) -> Change | None:
        return self.task if isinstance(self.task, Change) else None

    @property
    def phase(self) -> Phase | None:
        return self.steps[0].phase if self.steps else None

    @property
    def is_finished(self) -> bool:
        return not self.steps and self.status is not Status.WAITING

    @property
    def goes_well(self) -> bool:
        return self.status in (Status.FORWARD, Status.SPARED)

    @property
    def is_on_its_way_back(self) -> bool:
        return self.status in (Status.GOING_BACK, Status.COMING_BACK)

    def at(self, steps: Sequence[Step], status: Status | None = None) -> Record:
        """The record at the first of these steps, with its clocks reset."""
        status = status or self.status
        return replace(
            self, steps=steps, status=status, since=None, doubt_since=None, last_seen={}, retried=frozenset()
        )

    def has_ahead(self, *phases: Phase) -> bool:
        return any(step.phase in phases for step in self.steps)


class ServiceRules(NamedTuple):
    # The hosts at which its replicas are drained and admitted.
    gateways: Sequence[str]
    # The hosts that may keep its lock, in an order that every run agrees on.
    lock_hosts: Sequence[str]
    # False where the run only takes replicas away. That goes on past a failure, and without a gateway.
    stops_on_failure: bool
    # Whether a failure also takes back the replicas that were updated before it.
    undoes: bool
    # Whether a replica stays when a gateway that answers fails to drain it. stop.yml and remove.yml go on.
    must_drain: bool


@unpacked_on_use("before", "places")
@dataclass(frozen=True)
class Recording:
    """For a service's history. It goes to the hosts that keep the lock, and at the end to `more_hosts`."""

    # None has those hosts forget the service.
    update: HistoryUpdate | None
    more_hosts: Sequence[str] = ()
    # The replicas as they are without this run, and the places of the replicas that the run brings.
    before: Mapping[str, str] = field(default_factory=dict)
    places: Mapping[str, RecordedPlace] = field(default_factory=dict)
    # Whether an earlier run has begun to roll this deployment out.
    is_resumed: bool = False
    # The tasks that give the service's clients new keys. The endpoint's task belongs to no one service.
    key_changes: Sequence[ReplicaKey] = ()

    @property
    def current(self) -> Deployment | None:
        return self.update["current"] if self.update else None


class Observed(NamedTuple):
    """What a host had when the plan was made."""

    runtime: str
    # By service, the ids of its containers.
    containers: Mapping[str, list[str]]


class Sent(NamedTuple):
    # For each order: its task, and its position in the step.
    orders: Sequence[tuple[ReplicaKey, int]]
    services: Sequence[str]
    keep_locked: Sequence[str]


@dataclass(frozen=True)
class Rollout:
    """A host takes a service's lock for each call. Between calls the lock stays on the service's first hosts.

    Every run asks those hosts, whatever its --limit. So two runs of one service always meet.
    """

    records: Mapping[ReplicaKey, Record]
    services: Mapping[str, ServiceRules]
    # By audience, how many replicas may be away at once.
    budgets: Mapping[str, int]
    # By change, the changes that wait for it to make room.
    dependants: Mapping[ReplicaKey, Sequence[ReplicaKey]]
    lock: Lock
    # The locks that killed runs have left on the hosts.
    dead_locks: list[str]
    # By host that was observed, and has had no order for its members since.
    observed: Mapping[str, Observed]
    lost: Mapping[str, NoAnswer] = field(default_factory=dict)
    # By host, then service: when the lock there was last renewed.
    locked: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # The services in which no further task begins.
    stopped: frozenset[str] = frozenset()
    # The services for which `undoing` has had its turn.
    undone: frozenset[str] = frozenset()
    # By audience, what the gate has found of the old version.
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    # By service; and by host and service that has been written to, whether that was at the end.
    history: Mapping[str, Recording] = field(default_factory=dict)
    recorded: Mapping[tuple[str, str], bool] = field(default_factory=dict)
    # The findings that are not about a single task.
    findings: Sequence[Finding] = ()
    # By host, the last call.
    sent: Mapping[str, Sent] = field(default_factory=dict)

    def changes(self) -> Iterator[tuple[Record, Change]]:
        return ((record, record.change) for record in self.records.values() if record.change)

    def dependants_of(self, key: ReplicaKey) -> list[Record]:
        return [self.records[other] for other in self.dependants.get(key, ())]

    def lock_hosts(self, service: str) -> list[str]:
        return list(islice((host for host in self.services[service].lock_hosts if host not in self.lost), KEEPERS))

    def lock_age(self, host: str, service: str, now: float) -> float:
        """Seconds since the lock was renewed there, or infinity if it is not there."""
        return now - self.locked.get(host, {}).get(service, float("-inf"))

    def is_locked(self, service: str, now: float) -> bool:
        """It must be, before a serving replica is stopped."""
        return all(self.lock_age(host, service, now) < SECONDS for host in self.lock_hosts(service))

    def may_act(self, service: str, now: float) -> bool:
        """What does no harm may go with the call that takes the lock, if this run saw no other run's lock there."""
        hosts = self.lock_hosts(service)
        return all(host in self.observed or self.lock_age(host, service, now) < SECONDS for host in hosts)
