"""Chooses the hosts that maintenance takes next: as many at once as the services' budgets allow."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..._words import counted, listed


class Tenant(NamedTuple):
    """A replica that runs, or that should run."""

    name: str
    # The replicas that clients call by one name or port. They share a budget.
    audience: str
    hosts: tuple[str, ...]
    serves: bool


class Batch(NamedTuple):
    hosts: Sequence[str]
    # By audience, how many replicas have to move elsewhere first, because the audience cannot do without them.
    moving: Mapping[str, int]


@dataclass
class Occupancy:
    """What clients would lose with each host."""

    tenants: Sequence[Tenant]
    # By audience, its max_unavailable as a number.
    budgets: Mapping[str, int]
    # The gateway hosts that carry traffic.
    gateways: Collection[str] = ()
    # By host, the active containers with devices that are not ours.
    strangers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    allows_downtime: bool = False
    # Whether the hosts of a replica have to go together, as for a driver, which must be the same on all of them.
    keeps_replicas_whole: bool = False

    def __post_init__(self) -> None:
        self._on: dict[str, list[Tenant]] = defaultdict(list)
        for tenant in self.tenants:
            for host in tenant.hosts:
                self._on[host].append(tenant)
        self._serving = Counter(tenant.audience for tenant in self.tenants if tenant.serves)
        self._down = Counter(tenant.audience for tenant in self.tenants if not tenant.serves)

    def next_batch(
        self, waiting: Sequence[str], movable: Callable[[Sequence[str]], Mapping[str, int]], is_trial: bool = False
    ) -> tuple[Batch | None, dict[str, str]]:
        """Returns the batch or, if there is none, by host why it cannot be taken.

        `movable` says, by audience, how many replicas on some hosts would get a place elsewhere.
        A trial takes as few hosts as it can.
        """
        # A host whose replicas are down goes first, since that may give the others their budget back.
        waiting = sorted(waiting, key=lambda host: all(tenant.serves for tenant in self._on[host]))
        groups = self._groups(waiting)
        for candidates in ([group] for group in groups) if is_trial else [groups]:
            if hosts := self._within_budgets(candidates):
                return Batch(hosts, {}), {}
        reasons = {}
        alone = [part for group in groups for part in self._smallest_parts(group)]
        for group in alone:
            short = self._shortfall(group)
            moved = movable(group) if short else {}
            lacking = [audience for audience, number in short.items() if moved.get(audience, 0) < number]
            reason = self._obstacle(group) or (lacking and self._why_needed(lacking[0]))
            if not reason:
                return Batch(group, short), {}
            reasons.update(dict.fromkeys(group, reason))
        # Downtime comes last, when all hosts that need none have had their turn.
        return (Batch(alone[0], {}), {}) if self.allows_downtime and alone else (None, reasons)

    def _groups(self, waiting: Sequence[str]) -> list[list[str]]:
        """The hosts of a replica go together, so that it stops only once."""
        left, groups = dict.fromkeys(waiting), []
        while left:
            group, found = [], [next(iter(left))]
            del left[found[0]]
            while found:
                group.append(found.pop(0))
                for partner in (host for tenant in self._on[group[-1]] for host in tenant.hosts if host in left):
                    found.append(partner)
                    del left[partner]
            groups.append(group)
        return groups

    def _smallest_parts(self, group: list[str]) -> list[list[str]]:
        """Hosts stay together if each alone would cost as much."""
        costs_the_same = all(self._serving_on([host]) == self._serving_on(group) for host in group)
        is_whole = self.keeps_replicas_whole or (costs_the_same and not self._obstacle(group))
        return [group] if is_whole else [[host] for host in group]

    def _within_budgets(self, groups: Sequence[Sequence[str]]) -> list[str]:
        hosts: list[str] = []
        taken: set[Tenant] = set()
        lost = Counter[str]()
        for group in groups:
            gateways = [host for host in group if host in self.gateways]
            if self._obstacle(group) or (gateways and hosts):
                continue
            more = self._serving_on(group) - taken
            losses = Counter(tenant.audience for tenant in more)
            if all(lost[audience] + number <= self._allowance(audience) for audience, number in losses.items()):
                hosts += group
                taken |= more
                lost += losses
                if gateways:
                    break
        return hosts

    def _serving_on(self, hosts: Sequence[str]) -> set[Tenant]:
        return {tenant for host in hosts for tenant in self._on[host] if tenant.serves}

    def _allowance(self, audience: str) -> int:
        return min(self.budgets.get(audience, 1) - self._down[audience], self._serving[audience] - 1)

    def _shortfall(self, hosts: Sequence[str]) -> dict[str, int]:
        """By audience, how many replicas must move for these hosts to be taken by themselves.

        A host cannot be taken in part. So in an audience that is whole, it may hold more replicas than the budget.
        """
        short = {}
        for audience, number in Counter(tenant.audience for tenant in self._serving_on(hosts)).items():
            allowed = max(self._allowance(audience), 0) if self._down[audience] else self._serving[audience] - 1
            if number > allowed:
                short[audience] = number - allowed
        return short

    def _obstacle(self, hosts: Sequence[str]) -> str | None:
        """What keeps these hosts from being taken, besides our replicas."""
        gateways = [host for host in hosts if host in self.gateways]
        if len(gateways) > 1:
            return f"the gateway hosts {listed(gateways)} share a replica, and would have to go together"
        if gateways and len(self.gateways) == 1:
            return f"{gateways[0]} is the only gateway host that serves"
        if strangers := [name for host in hosts for name in self.strangers.get(host, ())]:
            return f"devices are held by {listed(strangers, most=3)}, which this inventory cannot drain"
        return None

    def _why_needed(self, audience: str) -> str:
        if down := [tenant.name for tenant in self.tenants if tenant.audience == audience and not tenant.serves]:
            return f"{audience} already lacks {listed(down, most=3)}, and there is no room to move a replica to"
        last = "replica" if self._serving[audience] == 1 else counted(self._serving[audience], "replica")
        return f"it holds the last {last} of {audience}, with nowhere to move to"
