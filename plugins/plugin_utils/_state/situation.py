"""The plan beside what runs: what every job decides from."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property, partial

from ...module_utils._containers.history import PASSED
from ...module_utils._findings import ERROR, Finding
from ...module_utils._host import locks
from ...module_utils._messages import Lock
from .._inventory.service import RolloutSettings, Service
from .._inventory.snapshot import Inventory
from .._planner.layout import ReplicaKey
from .._planner.placement import Circumstances
from .._planner.plan import Member, Plan, Replica
from .._planner.planner import Planner, with_defaults
from .._words import listed, natural_order
from . import runs, versions
from .builds import with_builds
from .fleet import Fleet, ObservedReplica
from .generation import generation_of, runs_version_of, unknown_hosts, version_label
from .history import History
from .observations import Observations
from .pins import Pin, Pins
from .residents import circumstances_of, failing_in, routes_in
from .running_sizes import running_in
from .scope import Scope

# The findings that reading a service can give about its version alone. Under a pin, that version does not run.
_ABOUT_THE_VERSION = ("args.", "env.", "parallel.")


class Goal(Enum):
    """What a playbook wants of the replicas that it selects."""

    # Nothing is to change.
    LOOK = auto()
    # They run as the inventory and the pins describe them.
    DEPLOY = auto()
    # They have fresh processes, and are otherwise as they were.
    RESTART = auto()
    STOP = auto()
    REMOVE = auto()


@dataclass(frozen=True)
class Intent:
    goal: Goal = Goal.LOOK
    rolls_back: bool = False
    # The services that get a new pin. None while a rollback has not yet chosen them.
    going_back: Collection[str] | None = None
    # The replicas that are to be replaced on other devices. None while the run has not yet looked for any.
    surging: Collection[ReplicaKey] | None = None

    @property
    def deploys(self) -> bool:
        return self.goal is Goal.DEPLOY


class Situation:
    def __init__(self, inventory: Inventory, observations: Observations | None, intent: Intent | None = None) -> None:
        """Without observations no host was asked, and the plan assumes what the inventory leaves out."""
        self.settings, self.intent = inventory.settings, intent or Intent()
        self.observations = observations or Observations()
        self.fleet = Fleet(self.observations.hosts, self.settings.owner)
        self.history = History(self.fleet, self.observations)
        self.routes, self.failing = routes_in(self.observations), failing_in(self.observations)

        def circumstances_for(wanted: Inventory) -> Circumstances:
            return circumstances_of(wanted, self.fleet, self.history, observations) if observations else Circumstances()

        running = partial(running_in, self.fleet)
        planner = Planner(inventory, observations.hosts if observations else None, circumstances_for, running)
        # By name, the services as the inventory has them. In the plan, a pinned service has its earlier version.
        self.described = planner.inventory.services
        self.pins = self._pins(planner)
        wanted = self._with_pins(planner.inventory)
        circumstances = replace(circumstances_for(wanted), moves=self.intent.deploys, surging=self.intent.surging or ())
        plan = planner.plan(wanted, circumstances, running)
        self.plan, self.findings = self._with_builds(plan) if observations else plan, wanted.findings
        prunes = self.intent.deploys and self.settings.prune and not self.intent.rolls_back
        self.scope = Scope(self.plan, self.fleet, self.observations, prunes)
        self.planned = {replica.key: replica for replica in self.plan.replicas()}
        self.in_maintenance = {name for name, host in self.plan.hosts.items() if host.maintenance}
        self._report_hosts()
        self.in_doubt = self._services_in_doubt()
        by_origin = {(r.service.name, r.layout.origin): key for key, r in self.planned.items()}
        # By copy that a replica has left behind or is about to leave, the replica at its new place.
        self.superseded = {
            resident.key: by_origin[resident.service, resident.origin]
            for resident in circumstances.residents
            if resident.key not in self.planned and (resident.service, resident.origin) in by_origin
        }
        moves = {resident.key: resident.moves for resident in circumstances.residents}
        # A copy with as many moves or more is what a move that failed has left.
        self.scope.follow_moves(
            {old: new for old, new in self.superseded.items() if moves[old] < self.planned[new].layout.moves}
        )
        self._as_started: dict[ReplicaKey, Replica | None] = {}
        self._refuse_newer_formats()

    @cached_property
    def members_by_host(self) -> dict[str, list[Member]]:
        by_host: dict[str, list[Member]] = {host: [] for host in self.plan.hosts}
        for replica in self.planned.values():
            for member in replica.members:
                by_host[member.host.name].append(member)
        return by_host

    def observed(self, replica: Replica) -> ObservedReplica | None:
        return self.fleet.replicas.get(replica.key)

    def as_started(self, observed: ObservedReplica) -> Replica | None:
        """The planned replica under the defaults that it was started with, if it is what the inventory describes."""
        if observed.key not in self._as_started:
            planned = self.planned.get(observed.key)
            replica = planned and with_defaults(planned, observed.defaults, self.settings.owner)
            is_the_same = replica and generation_of(replica) == observed.generation
            self._as_started[observed.key] = replica if is_the_same else None
        return self._as_started[observed.key]

    def runs_planned_version(self, observed: ObservedReplica) -> bool:
        planned = self.planned.get(self.superseded.get(observed.key, observed.key))
        if planned is None:
            return False
        return bool(self.as_started(observed)) or runs_version_of(observed, planned, self.settings.owner)

    def label_as_planned(self, observed: ObservedReplica) -> str | None:
        """The label that the replica would get if it were started today, provided that nothing else would differ."""
        as_started = self.as_started(observed)
        return version_label(as_started) if as_started else None

    def drift_of(self, replica: ObservedReplica) -> str | None:
        """How the replica differs from the plan, if it does."""
        if replica.service in self.in_doubt:
            return None
        if replica.key not in self.planned:
            return "the inventory no longer describes it"
        planned = self.planned[replica.key]
        if unknown_hosts(planned):
            return None
        if replica.generation and not self.as_started(replica):
            return f"{'its pin' if replica.service in self.pins else 'the inventory'} has changed since it started"
        return "its adapters are not those of the inventory" if replica.lacks_adapters(planned.service.loras) else None

    def rollout_of(self, name: str, role: str) -> RolloutSettings:
        service = self.plan.inventory.services.get(name)
        if service is None:
            return RolloutSettings()
        return (
            next((pool for pool in service.pools if pool.role == role), service).rollout
            if role != service.role
            else service.rollout
        )

    def strays(self) -> Iterator[ObservedReplica]:
        """Replicas that the inventory no longer describes."""
        replicas = self.fleet.replicas.values()
        return (
            stray
            for stray in replicas
            if stray.key not in self.planned and stray.service not in self.in_doubt and stray.key not in self.superseded
        )

    def is_bypassed(self, replica: ObservedReplica) -> bool:
        """Whether it is a copy that a move has left behind, and to which the gateways no longer send anything."""
        return self.superseded.get(replica.key) in self.routes and replica.key not in self.routes

    def may_take_down(self, replica: ObservedReplica) -> bool:
        """Taking a replica down need not wait for a host in maintenance."""
        return self.scope.admits(replica.service, replica.name, replica.hosts, excused=self.in_maintenance)

    def how_to_keep(self, stray: ObservedReplica) -> str:
        if stray.service not in self.plan.inventory.services:
            return f"define {stray.service} again"
        planned = [replica for replica in self.plan.services[stray.service] if replica.role == stray.role]
        service = self.plan.inventory.services[stray.service]
        pool = next((pool for pool in (service.pools if service else ()) if pool.role == stray.role), None)
        if pool is None:
            return "restore the service's prefill and decode as they were"
        kept = [r for r in self.fleet.replicas.values() if r.pool == stray.pool and (r.is_active or r is stray)]
        groups, planned_groups = {replica.hosts for replica in kept}, {replica.hosts for replica in planned}
        hosts = sorted((host for group in groups for host in group), key=natural_order)
        within = "" if pool.role == "mixed" else f"{pool.role if pool.has_devices else 'router'}."
        has_fewer = pool.has_devices and pool.replicas is not None and pool.replicas < len(kept)
        edits = [f"{within}replicas: {len(kept)}"] if has_fewer else []
        only_fewer = edits and planned_groups <= groups and set(hosts) <= set(pool.hosts.names)
        if groups != planned_groups and not only_fewer and len(set(hosts)) == len(hosts):
            in_order = sorted(groups, key=lambda group: natural_order(group[0]))
            edits.append(f"{within}hosts: {json.dumps(in_order).replace(chr(34), '')}")
        return f"keep it with {listed(edits)}" if edits else "restore the service's devices, parallel and replicas"

    def refuse_unknown_names(self) -> None:
        for name, hint in self.scope.unknown_names():
            self.findings.refuse("only.no_match", f"ascend_only names {name}, which is no service or replica", hint)

    def warn_of_pins(self) -> None:
        for name, pin in self.pins.items():
            service = self.described[name]
            if self.scope.includes(name) and service and pin.version["described"] != versions.described(service):
                message = f"it is pinned to the version of deployment {pin.number}, and the inventory describes another"
                fix = "change the version in the inventory to end that; to try the same again, change its revision"
                self.findings.about(name).warning("rollback.held", message, fix)

    def lock_hosts(self, name: str) -> list[str]:
        """Those that the inventory gives the service come first, since a --limit does not hide them from any run.

        Spares come next, so that the history and the pin of a service on one host outlast that host.
        """
        service = self.described.get(name)
        described = {host for pool in (service.pools if service else ()) for host in pool.hosts.names}
        spares = {host for pool in (service.pools if service else ()) for host in pool.spares} - described
        running = {host for replica in self.fleet.of(name) for host in replica.hosts}
        further = running.union(*(replica.hosts for replica in self.plan.services.get(name, ()))) - described - spares
        # The plan has the hosts in their natural order.
        hosts = [host for among in (described, spares, further) for host in self.plan.hosts if host in among]
        in_service = [host for host in hosts if host not in self.in_maintenance]
        # A host in maintenance may be switched off. If it has answered, it keeps the lock as a last resort.
        answered = running & self.observations.hosts.keys()
        return [*in_service, *(host for host in hosts if host in answered and host in self.in_maintenance)]

    def locks(self) -> list[Lock]:
        """Those of this owner's other runs."""
        seen = (*self.observations.hosts.values(), *self.observations.gateways.values())
        return [lock for host in seen for lock in host["locks"] if lock["owner"] == self.settings.owner]

    def refuse_locked_services(self) -> None:
        """What another run has half done must not be taken for damage."""
        for lock in self.locks():
            for service in () if runs.has_ended(lock) else lock["services"]:
                self.findings.about(service).refuse("run.held", locks.describe(lock, service), runs.LOCKED_FIX)

    def _pins(self, planner: Planner) -> dict[str, Pin]:
        pins, going_back = dict[str, Pin](), self.intent.going_back or ()
        for name, service in self.described.items():
            if service and (name in going_back or name in self.history.stored):
                own = Pins(service, self.history, self.observations, planner)
                pin = own.going_back(self.settings.to) if name in going_back else own.in_force(self.intent.rolls_back)
                pins.update({name: pin} if pin else {})
        return pins

    def _with_pins(self, inventory: Inventory) -> Inventory:
        def is_moot(finding: Finding) -> bool:
            return finding.service in self.pins and finding.code.startswith(_ABOUT_THE_VERSION)

        if not self.pins:
            return inventory
        pinned: dict[str, Service | None] = {
            name: versions.at_version(service, self.pins[name].version)
            for name, service in inventory.services.items()
            if service and name in self.pins
        }
        return replace(inventory, services={**inventory.services, **pinned}, findings=inventory.findings.copy(is_moot))

    def _with_builds(self, plan: Plan) -> Plan:
        services = {}
        for name, replicas in plan.services.items():
            pin, present, service = self.pins.get(name), self.history.present(name), self.described[name]
            version = pin.version if pin else present["version"] if present and present["outcome"] == PASSED else None
            is_current = pin or (version and service and version["described"] == versions.described(service))
            recorded = version["builds"] if version and is_current else {}
            services[name] = with_builds(replicas, self.fleet, recorded, bool(pin), self.intent.deploys)
        return replace(plan, services=services)

    def _report_hosts(self) -> None:
        for host, silence in self.observations.silent.items():
            consequence = "its replicas are left as they are"
            silence.report(self.findings.about(hosts=[host]), consequence, host in self.in_maintenance)
        for service, hosts in self.observations.unfit.items():
            used = {host for replica in self.plan.services.get(service, ()) for host in replica.hosts}
            for host in hosts.keys() - used:
                message = f"this host is not used: {hosts[host]}"
                self.findings.about(service, [host]).warning("spare.unfit", message, "mend that")

    def _services_in_doubt(self) -> set[str | None]:
        """Those with errors. What they should run is not known, so nothing that they run can be called surplus."""
        errors = [error for error in self.findings if error.level == ERROR and error.code != "spare.none"]
        faulty = {host for error in errors if not error.service for host in error.hosts}
        faulty &= self.observations.hosts.keys()
        return {error.service for error in errors} | {
            name
            for name, service in self.plan.inventory.services.items()
            if service is None
            or name not in self.plan.services
            or (faulty and faulty.intersection(service.hosts.names))
        }

    def _refuse_newer_formats(self) -> None:
        for host, seen in (*self.observations.hosts.items(), *self.observations.gateways.items()):
            if seen["newer_formats"]:
                message = f"{listed(seen['newer_formats'], most=3)}, which a later release of npufleet.ascend wrote"
                self.findings.about(hosts=[host]).refuse("state.newer_format", message, "upgrade the collection")
