"""What is to happen to one replica, or to one service's gateways. `steps` turns it into steps."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ...module_utils._containers.labels import pool_name
from ...module_utils._formats import Route
from ...module_utils._load.messages import GateSpec
from ...module_utils._messages import Check, MemberRef, Order, Replaced
from .._planner.plan import ReplicaKey

# A host, and an order for it.
HostOrder = tuple[str, Order]


class Revision(NamedTuple):
    """A replica in one generation: its members by host, how to verify it, and its route if clients call it."""

    members: Mapping[str, MemberRef]
    check: Check
    route: Route | None

    @property
    def generation(self) -> str:
        return next(iter(self.members.values()))["generation"]


@dataclass
class Change:
    service: str
    key: ReplicaKey
    # In words: start, update, remove and so on.
    action: str
    role: str = "mixed"
    # Whether it takes away a replica that may be answering requests.
    disrupts: bool = False
    # Whether that replica fails our request or was never verified, and so is the one to take first.
    unhealthy: bool = False
    # The orders that disturb nothing, and so can go first.
    prepare: Sequence[HostOrder] = ()
    # What runs now, and how it leaves: stop, discard or remove, by host. Nothing leaves while this is empty.
    old: Revision | None = None
    leave: Sequence[HostOrder] = ()
    drain_timeout: int = 0
    # Whether it may be put back into rotation if the change is called off.
    was_in_rotation: bool = False
    # Whether the service's own routers can drain it.
    drains_at_routers: bool = False
    # What is to run. Where it runs already, it is only verified.
    new: Revision | None = None
    starts: bool = False
    # The last verified generation, to go back to if the new one fails.
    fallback: Revision | None = None
    # The gate that judges `new`, and whether it measures `old` first.
    gate: GateSpec | None = None
    is_measured: bool = False
    # The change that must have passed before this one begins: the gate's first, or a KV cache pool's master.
    after: ReplicaKey | None = None
    # It becomes ready only when one replica of each of these lists runs. If all of a list are down, it gives up.
    waits_for: list[list[ReplicaKey]] = field(default_factory=list)
    # Whether it takes back what this same run has done.
    is_undoing: bool = False
    # By host, the foreign containers that it stops first, and whether they are started again if it fails.
    replaced: list[tuple[str, Replaced]] = field(default_factory=list)
    restores: bool = False
    # The changes that free devices or ports for this one, or that it cannot become ready without.
    needs: list[ReplicaKey] = field(default_factory=list)
    # What it shares with other services, and so must take turns on: (host, device) pairs, or a served name.
    shared: frozenset[tuple[str, int] | str] = frozenset()
    # For a change of the gateways alone: its orders, and whether they wait until all else has gone well.
    at_gateways: Sequence[HostOrder] = ()
    comes_last: bool = False

    @property
    def name(self) -> str:
        return self.key[0]

    @property
    def replaces_an_engine(self) -> bool:
        """Whether one of the replaced containers was more than idle."""
        return any(old["devices"] or old["ports"] for __, old in self.replaced if old["was_active"])

    @property
    def pool(self) -> str:
        return pool_name(self.service, self.role)
