"""What placement is given, and what it returns."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ....module_utils._findings import Findings
from ..layout import Layout, ReplicaKey
from ..shapes import Shape
from .rooms import UNSHARED


class Resident(NamedTuple):
    """A replica that the hosts have. On hosts that this run cannot see, it is the replica that they had last."""

    service: str
    pool: str
    name: str
    hosts: tuple[str, ...]
    # By host, as far as they are known.
    devices: Mapping[str, tuple[int, ...]]
    origin: str
    moves: int
    is_active: bool
    serves: bool
    # False for what a failed start has left.
    is_viable: bool
    in_rotation: bool = False

    @property
    def key(self) -> ReplicaKey:
        return self.name, self.hosts


@dataclass(frozen=True)
class Circumstances:
    """What placement knows besides the inventory. The defaults describe an empty fleet."""

    residents: Sequence[Resident] = ()
    # The services that may have replicas on unseen hosts, of which nothing is known.
    unknown: Collection[str] = ()
    # By service, the names of replicas that were deployed and are gone. Their places are tried first.
    vanished: Mapping[str, Collection[str]] = field(default_factory=dict)
    # The unseen hosts: --limit leaves them out, or they did not answer.
    outside_limit: Collection[str] = ()
    silent: Collection[str] = ()
    # The silent hosts that are taken to be dead.
    unreachable: Collection[str] = ()
    # By host, then by the name of a container that is not ours: its devices. Other processes are under "".
    foreign: Mapping[str, Mapping[str, Collection[int]]] = field(default_factory=dict)
    # By service, the hosts that have failed a check for that service.
    unfit: Mapping[str, Collection[str]] = field(default_factory=dict)
    # Given a service and a replica: whether this run may change the replica.
    selects: Callable[[str, str], bool] = lambda service, replica: True
    # ascend_prune.
    prunes: bool = False
    # Whether this playbook moves replicas at all. Only then do ascend_failover and ascend_failback count.
    moves: bool = False
    failover: bool = False
    failback: bool = False
    # The replicas that are to be replaced on other devices, if some are free.
    surging: Collection[ReplicaKey] = ()


class PlacementRequest(NamedTuple):
    """One pool that is to be placed."""

    shape: Shape
    findings: Findings
    is_behind_gateway: bool
    # The part of each device's memory that a replica takes, if it shares its devices.
    share: float = UNSHARED
    # The hosts that lack the weights, or whose devices are too small for them.
    unfit: Collection[str] = ()


class Placement(NamedTuple):
    # By pool.
    layouts: Mapping[str, list[Layout]]
    # By host, the devices that a further replica could have.
    free: Mapping[str, list[int]]
    # The replicas whose hosts were chosen by this run, and so could be chosen otherwise.
    chosen: Collection[ReplicaKey]
