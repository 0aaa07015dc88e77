"""How maintenance sees the services: what runs on each host, and the inventory with some hosts wanted empty."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from ....module_utils._findings import Findings
from ....module_utils._requests import Request
from ..._bringup.common import without_services
from ..._engines import ENGINES
from ..._inventory.hosts import read_variables
from ..._inventory.service import RolloutSettings
from ..._inventory.snapshot import Inventory, is_services_variable, read_inventory
from ..._planner.layout import ReplicaKey
from ..._reconciler.audiences import Audiences
from ..._state.calls import Call, NoAnswer
from ..._state.fleet import ObservedReplica
from ..._state.observations import Observations
from ..._state.questions import observation_calls
from ..._state.situation import Situation
from ..._words import listed
from ..jobs import decide
from ..stage import Answers, StageContext
from .batches import Occupancy, Tenant

if TYPE_CHECKING:
    from ....module_utils._host.maintenance import Progress

# After this long, a run that failed is taken to be given up, and the same command begins anew. It spans a weekend.
_RESUMES_WITHIN_SECONDS = 3 * 24 * 3600


def survey_calls(inventory: Inventory) -> list[Call]:
    """The budgets and the free places are those of the whole fleet, whatever --limit says."""
    inventory = with_optional_services(inventory)
    note: Request = {"maintenance": {"owner": inventory.settings.owner}}
    calls = observation_calls(inventory, inventory.snapshot.hosts, ask=True, gateways=True)
    return [replace(call, request={**call.request, **note}) for call in calls]


class FleetSurvey:
    """What the fleet runs, and its hosts' notes."""

    def __init__(self, answers: Answers, context: StageContext) -> None:
        self.observations = Observations()
        for call, reply in answers:
            self.observations.add(call, reply)
        self.silent = {call.host: reply for call, reply in answers if isinstance(reply, NoAnswer)}
        self.reports = {call.host: reply["maintenance"] for call, reply in answers if not isinstance(reply, NoAnswer)}
        self.notes = {host: report["note"] for host, report in self.reports.items() if report["note"]}
        # A run that was killed during its tasks has left its lock. The note tells whether that run is still alive.
        for host, seen in (*self.observations.hosts.items(), *self.observations.gateways.items()):
            if host in self.notes:
                seen["locks"] = [lock for lock in seen["locks"] if lock["id"] != self.notes[host]["run"]["id"]]
        self.inventory = with_optional_services(context.read_inventory())
        self.situation = Situation(self.inventory, self.observations)

    def progress_of(self, host: str, work: str) -> Progress | None:
        """How far the same command has taken the host."""
        note = self.notes.get(host)
        is_fresh = note and note["work"] == work and self.reports[host]["age_seconds"] < _RESUMES_WITHIN_SECONDS
        return note["progress"] if note and is_fresh else None

    def is_unfinished(self, host: str) -> bool:
        return host in self.notes and self.notes[host]["progress"] != "done"

    def services_of(self, hosts: Collection[str]) -> set[str]:
        """Includes the services that an earlier run has taken off these hosts, if the inventory still has them."""
        taken_off = {name for host in filter(self.is_unfinished, hosts) for name in self.notes[host]["services"]}
        return services_on(self.situation, hosts) | (taken_off & self.inventory.services.keys())


def broken_hosts(survey: FleetSurvey) -> list[str]:
    """The hosts on which a run has failed, unless a deploy has put them to use again."""
    begun = (host for host, note in survey.notes.items() if note["progress"] == "begun")
    return [host for host in begun if host in survey.observations.hosts and not survey.reports[host]["engines"]]


def known_replicas(situation: Situation) -> set[ReplicaKey]:
    return {*situation.planned, *(key for key, replica in situation.fleet.replicas.items() if replica.is_active)}


def with_optional_services(inventory: Inventory) -> Inventory:
    """A new rack has none."""
    has_services = any(map(is_services_variable, inventory.snapshot.shared))
    return inventory if has_services else without_services(inventory.snapshot)


def with_empty_hosts(
    inventory: Inventory, hosts: Collection[str], services: Collection[str], fails_back: bool = False
) -> Inventory:
    """The inventory as if the operator had put the hosts in maintenance, and picked the services with ascend_only."""

    def emptied(variables_by_host: Mapping[str, Mapping[str, object]]) -> dict[str, dict[str, object]]:
        return {
            name: {**variables, **({"ascend_maintenance": True} if name in hosts else {})}
            for name, variables in variables_by_host.items()
        }

    snapshot = inventory.snapshot
    settings = {"ascend_only": sorted(services), **({"ascend_failback": True} if fails_back else {})}
    snapshot = replace(
        snapshot,
        hosts=emptied(snapshot.hosts),
        gateway_hosts=emptied(snapshot.gateway_hosts),
        shared={**snapshot.shared, **{name: [{"value": value, "hosts": []}] for name, value in settings.items()}},
    )
    return read_inventory(snapshot, ENGINES)


def active_on(situation: Situation, hosts: Collection[str]) -> list[ObservedReplica]:
    replicas = {replica.key: replica for host in hosts for replica in situation.fleet.on(host)}
    return [replica for replica in replicas.values() if replica.is_active]


def services_on(situation: Situation, hosts: Collection[str]) -> set[str]:
    """Those that run there or, for a gateway host, are reached through it."""
    services = {replica.service for replica in active_on(situation, hosts)}
    inventory = situation.plan.inventory
    if not inventory.gateway_hosts.keys().isdisjoint(hosts):
        published = {*inventory.gateways(), *(service.name for service in inventory.at_endpoint())}
        services |= published & {replica.service for replica in active_on(situation, situation.plan.hosts)}
    return services


def uses_spares(situation: Situation, services: Collection[str]) -> bool:
    replicas = (replica for name in services for replica in situation.plan.services.get(name, ()))
    return any(host in replica.service.spares for replica in replicas for host in replica.hosts)


def refuse_pending_changes(situation: Situation, services: Collection[str], findings: Findings) -> None:
    """A replica comes back as the inventory describes it. An update must not ride along with a reboot."""
    for error in situation.findings.errors():
        if error.service in services or (error.service is None and not error.hosts):
            findings.about(error.service, error.hosts).refuse(error.code, error.message, error.fix)
    for name in sorted(services):
        replicas = (one for one in situation.fleet.of(name) if one.is_active and one.key not in situation.superseded)
        drifted = {replica.name: drift for replica in replicas if (drift := situation.drift_of(replica))}
        if drifted:
            message = f"{listed(drifted, most=3)} would not come back as it runs now: {next(iter(drifted.values()))}"
            findings.about(name).refuse("maintain.pending", message, "run deploy.yml first, or take the edit back")


def occupancy_of(situation: Situation, keeps_replicas_whole: bool) -> Occupancy:
    """A replica on a host that does not answer counts as down. A service that is stopped as a whole is left out."""
    observed, seen, audiences = situation.fleet.replicas, situation.observations, Audiences(situation)
    running = {replica.service for replica in observed.values() if replica.is_active}
    tenants, rollouts = {}, defaultdict[str, dict[str, RolloutSettings]](dict)
    for key, planned in situation.planned.items():
        if planned.in_service and planned.service.name in running:
            audience = audiences.of(planned.service.name, planned.role)
            tenants[key] = Tenant(planned.name, audience, planned.hosts, serves=False)
            rollouts[audience][planned.service.name] = planned.service.rollout
    for key, replica in observed.items():
        if replica.is_active and key not in situation.superseded:
            audience = audiences.of(replica.service, replica.role)
            tenants[key] = Tenant(replica.name, audience, replica.hosts, replica.may_serve)
    sizes = Counter(tenant.audience for tenant in tenants.values())
    budgets = {
        audience: min(rollout.most_unavailable(sizes[audience]) for rollout in own.values())
        for audience, own in rollouts.items()
    }
    gateways = [
        host
        for host, own in seen.gateways.items()
        if any(gateway["exists"] for gateway in own["gateways"].values()) and not is_in_maintenance(situation, host)
    ]
    strangers = {
        host: [container["name"] for container in own["others"] if container["active"] and container["devices"]]
        for host, own in seen.hosts.items()
    }
    return Occupancy(
        list(tenants.values()), budgets, gateways, strangers, situation.settings.allow_downtime, keeps_replicas_whole
    )


def is_in_maintenance(situation: Situation, host: str) -> bool:
    stated = situation.plan.inventory.snapshot.gateway_hosts.get(host, {})
    return host in situation.in_maintenance or read_variables(stated, Findings()).get("ascend_maintenance", False)


def newly_placed(wanted: Inventory, observations: Observations, known: Collection[ReplicaKey]) -> Mapping[str, int]:
    """By audience, how many replicas a deploy would start in other places than the `known` ones."""
    situation = decide("deploy", wanted, observations).situation
    audiences, replicas = Audiences(situation), situation.planned.values()
    new = (replica for replica in replicas if replica.in_service and replica.key not in known)
    return Counter(audiences.of(replica.service.name, replica.role) for replica in new)


def split_replicas(situation: Situation, hosts: Sequence[str], left_out: Collection[str]) -> dict[str, list[str]]:
    """By replica on these hosts, its other hosts that are among those left out."""
    partners = {one.name: [host for host in one.hosts if host in left_out] for one in active_on(situation, hosts)}
    return {name: own for name, own in partners.items() if own}
