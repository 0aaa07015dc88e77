"""What a rollout is given to do: a change for each replica that needs one, and other work on hosts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Literal, NamedTuple

from ...module_utils._formats import Route
from ...module_utils._load.messages import GateSpec
from ...module_utils._messages import MemberRef, Replaced
from ...module_utils._orders import Check, Order
from .._planner.layout import ReplicaKey
from .._state.packing import unpacked_on_use

# A host, and an order for it.
HostOrder = tuple[str, Order]
Leaving = Literal["stop", "discard", "remove"]


class Kind(Enum):
    """What a task is, with its words for people: before and after."""

    START = "start", "started"
    UPDATE = "update", "updated"
    ROLL_BACK = "roll back", "rolled back"
    MOVE = "move here", "moved here"
    REPLACE = "replace", "replaced"
    RESTART = "restart", "restarted"
    VERIFY = "verify", "verified"
    REPAIR = "repair files", "repaired files"
    ADAPT = "change adapters", "changed adapters"
    STOP = "stop", "stopped"
    REMOVE = "remove", "removed"
    # These are kinds of `HostWork`.
    CONFIGURE = "configure", "configured"
    PRUNE = "prune", "pruned"
    RETIRE = "retire", "removed"
    CLEAN_UP = "clean up", "cleaned up"


class Until(Enum):
    """How far the other tasks must have come."""

    # They begin with this change or before it. It starts when they have stopped what they stop, and is admitted when
    # they are verified. If one of them goes back, so does this change.
    MADE_ROOM = auto()
    # This task begins when they are verified, and have passed their gates.
    PASSED = auto()
    # This task begins when they have ended well.
    DONE = auto()
    # This change cannot become ready until one of them runs, so it gives up when all of them are down.
    ONE_RUNS = auto()


class Wait(NamedTuple):
    until: Until
    keys: tuple[ReplicaKey, ...]


class Generation(NamedTuple):
    """A replica in one generation: its members by host, how to verify it, and its route if clients call it."""

    members: Mapping[str, MemberRef]
    check: Check
    route: Route | None

    @property
    def id(self) -> str:
        return next(iter(self.members.values()))["generation"]


@dataclass(frozen=True)
class Outgoing:
    """What the hosts have of a replica now, and how it leaves."""

    generation: Generation
    # By host.
    leaving: Mapping[str, Leaving]
    # Whether it may be answering requests.
    serves: bool
    # Whether it may be put back into rotation if the change is called off.
    was_in_rotation: bool
    # Whether it fails our request or was never verified, and so is the first to go.
    is_unhealthy: bool
    # Whether the service's own routers can drain it.
    drains_at_routers: bool
    # Whether it runs with other secrets or certificates than the inventory's.
    has_old_secrets: bool = False


@dataclass(frozen=True)
class Incoming:
    """What is to run."""

    generation: Generation
    # False where it runs already, and is only verified.
    starts: bool
    # The gate that judges it before clients meet it.
    gate: GateSpec | None = None
    # The (host, device) pairs that it shares with other services.
    shared_devices: frozenset[tuple[str, int]] = frozenset()
    # Where the replica has been until now, if it moves; and whether all hosts of that place are dead.
    predecessor: ReplicaKey | None = None
    predecessor_is_dead: bool = False
    # Whether it has other secrets or certificates than what it replaces.
    changes_secrets: bool = False
    # How long to wait for its requests, should this same run take it back.
    drain_timeout: int = 0
    # The host of its KV cache pool's master, without which it cannot start.
    master_host: str | None = None

    @property
    def is_new(self) -> bool:
        """Whether its containers have yet to be verified for the first time."""
        return self.generation.check["is_new"]


class BaselineSource(NamedTuple):
    """The member of the old version from which the gate takes its baseline."""

    host: str
    member: MemberRef
    gate: GateSpec


@dataclass(frozen=True)
class Task:
    service: str
    key: ReplicaKey
    kind: Kind
    waits: tuple[Wait, ...] = ()
    # The orders that disturb nothing, and so can go first.
    prepare: Sequence[HostOrder] = ()
    # How long to wait for requests that are under way.
    drain_timeout: int = 0

    @property
    def name(self) -> str:
        return self.key[0]

    def awaited(self, until: Until) -> list[ReplicaKey]:
        return [key for wait in self.waits if wait.until is until for key in wait.keys]


@dataclass(frozen=True)
class HostWork(Task):
    """Work that is about no one replica: on a service's gateways, or on files. Its key has only its title."""

    orders: Sequence[HostOrder] = ()


@unpacked_on_use("prepare", "old", "new", "fallback", "second_look", "reads_ahead", "measurement", "replaced")
@dataclass(frozen=True)
class Change(Task):
    """While it waits, the schedule reads only its other fields and its cached properties."""

    role: str = "mixed"
    # The replicas that clients take for one: those of one role behind one served name or gateway port.
    audience: str = ""
    # For people: what a replica is replaced for, or in whose place it comes.
    reason: str = ""
    old: Outgoing | None = None
    new: Incoming | None = None
    # The last verified generation, to go back to if what comes in its place fails.
    fallback: Generation | None = None
    # Where a serving replica has failed one request: how to ask it again. If it answers, the change is dropped.
    second_look: Check | None = None
    # The orders that read the weights into the page cache, while the old replica still serves.
    reads_ahead: Sequence[HostOrder] = ()
    measurement: BaselineSource | None = None
    # By host, the foreign containers that it stops first, and whether they are started again if it fails.
    replaced: tuple[tuple[str, Replaced], ...] = ()
    restores: bool = False
    # Whether a serving replica of its audience is among the replicas that make room for it.
    takes_a_serving_place: bool = False

    @property
    def needs(self) -> list[ReplicaKey]:
        return self.awaited(Until.MADE_ROOM)

    @property
    def starts(self) -> bool:
        return self.new is not None and self.new.starts

    @property
    def arrives(self) -> bool:
        """Whether a replica serves afterwards that does not yet."""
        return self.new is not None and self.new.is_new

    @cached_property
    def disrupts(self) -> bool:
        """Whether it takes away something that may be answering requests."""
        is_replacing = any(old["active"] and (old["devices"] or old["ports"]) for __, old in self.replaced)
        return is_replacing or (self.old is not None and self.old.serves)

    @property
    def ends_old_secrets(self) -> bool:
        """Whether old secrets are in force until this change is done."""
        return self.new.changes_secrets if self.new else self.old is not None and self.old.has_old_secrets

    @cached_property
    def is_unhealthy(self) -> bool:
        return self.old is not None and self.old.is_unhealthy

    @property
    def replaces_an_engine(self) -> bool:
        """Whether one of the replaced containers was more than idle."""
        return any(old["devices"] or old["ports"] for __, old in self.replaced if old["was_active"])

    def in_words(self, is_done: bool = False) -> str:
        return f"{self.kind.value[is_done]} {self.reason}".strip()
