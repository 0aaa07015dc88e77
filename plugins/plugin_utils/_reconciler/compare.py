"""Compares what is wanted of one replica with what the hosts have, and makes the change that lies between."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from ...module_utils._containers import probing
from ...module_utils._containers.member import reference_to
from ...module_utils._formats import Identity, Spec
from ...module_utils._messages import StoredGeneration
from ...module_utils._orders import Check
from .._gateway.routing import route_of
from .._inventory.service import SIDES, VerifySettings
from .._planner.layout import ReplicaKey
from .._planner.plan import Replica
from .._rollout.change import Change, Generation, HostOrder, Incoming, Kind, Leaving, Outgoing
from .._state.fleet import ObservedReplica, State, launcher_serves
from .._state.generation import access_label, loads_adapters_live, specs_of, verify_spec
from .._state.situation import Goal, Situation
from .._words import listed
from . import adapters, pairing
from .audiences import Audiences
from .wanted import Condition, Want

# By host, what a member starts from.
_Members = Mapping[str, "Spec | StoredGeneration"]

# How long a serving replica that has refused or failed one request gets to answer another.
_SECOND_LOOK_SECONDS = 30
# A silent replica may be compiling. It gets as long as its watchdog gives it, or else this long.
_COMPILING_SECONDS = 600


class Comparison:
    def __init__(self, situation: Situation, audiences: Audiences, notes: dict[ReplicaKey, str]) -> None:
        self._situation, self._audiences, self._notes = situation, audiences, notes
        self._fleet, self._owner = situation.fleet, situation.settings.owner
        # By replica at a new place, the copy that it comes from. A copy that runs is preferred.
        copies = sorted(
            (key for key in situation.superseded if not self._is_a_failed_start(key)),
            key=lambda key: key in self._fleet.replicas and self._fleet.replicas[key].is_active,
        )
        self._predecessors = {situation.superseded[key]: key for key in copies}
        # The containers that the plan has, by their replicas' names and their hosts.
        self._named = {(name, host) for name, hosts in situation.planned for host in hosts}
        # By change, the replica as it is to start. The slow checks and the pulls are for these.
        self.starting: dict[ReplicaKey, Replica] = {}
        # By change, the identities that its members are to have.
        self.identities: dict[ReplicaKey, dict[str, Identity]] = {}

    def _is_a_failed_start(self, key: ReplicaKey) -> bool:
        """What a move that has failed leaves behind is nobody's predecessor."""
        copy = self._fleet.replicas.get(key)
        return copy is not None and not copy.may_serve and self._fleet.last_verified(key) is None

    def change_for(self, want: Want) -> Change | None:
        """None if the replica is as it is wanted, or if a finding says why it cannot be."""
        if want.condition is Condition.PLANNED:
            return self._to_planned(cast(Replica, want.planned), want.observed)
        if want.condition is Condition.FRESH:
            return self._to_fresh(want)
        observed = cast(ObservedReplica, want.observed)
        if want.condition is Condition.STOPPED:
            return self._departure(observed, Kind.STOP) if observed.is_active else None
        return self._departure(observed, Kind.REMOVE)

    def _to_planned(self, replica: Replica, observed: ObservedReplica | None) -> Change | None:
        situation, state = self._situation, observed.health()[0] if observed else State.STOPPED
        as_started = situation.as_started(observed) if observed else None
        if observed and as_started:
            if state is State.ASLEEP:
                self._notes[replica.key] = "asleep, and left as it is"
                return None
            stands = state in (State.SERVING, State.WRONG_ANSWER, State.LOADING)
            if not stands and pairing.suffers_from_others(situation, replica, observed):
                self._notes[replica.key] = "up to date; it waits for other replicas"
                return None
            if stands and (observed.awaits_verification or not observed.is_unproven):
                return self._in_place(as_started, observed)
        if state is State.STOPPED:
            kind = Kind.MOVE if replica.key in self._predecessors else Kind.START
        elif state in (State.SERVING, State.ASLEEP):
            kind = Kind.ROLL_BACK if self._is_rolled_back(replica, observed) else Kind.UPDATE
        else:
            kind = Kind.REPLACE
        change = self._arrival(replica, observed, kind)
        if observed and as_started and state is State.NOT_ANSWERING and observed.may_serve and not observed.is_unproven:
            change = replace(change, second_look=_second_look(observed))
        return replace(change, reason=f"({state.value})") if kind is Kind.REPLACE else change

    def _in_place(self, replica: Replica, observed: ObservedReplica) -> Change | None:
        """For a replica that runs what the plan describes, and so needs no restart."""
        state, detail = observed.health()
        if observed.awaits_verification:  # An earlier run began this start.
            specs = specs_of(replica, self._owner)
            change = self._with_incoming(self._bare(observed, Kind.VERIFY), specs, starts=False)
            return replace(change, prepare=_staging(specs) if observed.damaged_files else ())
        self._notes[replica.key] = "up to date"
        if state is State.WRONG_ANSWER:
            findings = self._situation.findings.about(replica.service.name, replica.hosts)
            findings.refuse("replica.wrong_answer", f"{replica.name}: {detail}", "correct verify, or try restart.yml")
        if loads_adapters_live(replica) and observed.lacks_adapters(replica.service.loras):
            return self._to_other_adapters(replica, observed)
        if observed.damaged_files:
            specs = self._specs_as_labelled(replica, observed)
            generation = _generation(specs, {"is_new": False, **pairing.reliance(self._situation, replica.key)})
            return replace(self._bare(observed, Kind.REPAIR), prepare=_staging(specs), new=Incoming(generation, False))
        return None

    def _to_other_adapters(self, replica: Replica, observed: ObservedReplica) -> Change:
        """The specs are written last, or a member that heals would start with an adapter that cannot be loaded."""
        specs = self._specs_as_labelled(replica, observed)
        if adapters.needs_restart(self._situation, replica, observed):
            change = self._arrival(replica, observed, Kind.RESTART)
            trial = _adapting(replica, specs, adapters.on_trial(replica, observed))
            return replace(change, prepare=[*trial, *change.prepare], reason="for an adapter's new directory")
        loading = _adapting(replica, specs, dict(replica.service.loras))
        return replace(self._bare(observed, Kind.ADAPT), prepare=[*loading, *_staging(specs)])

    def _to_fresh(self, want: Want) -> Change | None:
        """A restart applies no change of the inventory. A start that was never verified is not what was deployed."""
        situation, observed = self._situation, want.observed
        if observed is None:
            self._refuse_restart(cast(Replica, want.planned).service.name, want.key, "it is not on its hosts")
            return None
        as_started, stored = situation.as_started(observed), self._way_back(observed.key, observed)
        is_damaged = any(own["damage"] and not own["damage"]["can_repair"] for own in observed.containers.values())
        if is_damaged and as_started is None:
            message = f"{observed.name} cannot start again from damaged files: {listed(observed.damaged_files, most=4)}"
            situation.findings.about(observed.service, observed.hosts).refuse(
                "state.damaged", message, "run deploy.yml"
            )
            return None
        if as_started and (is_damaged or not stored):
            return self._arrival(as_started, observed, Kind.RESTART)
        if not stored:
            self._refuse_restart(observed.service, want.key, "it has no verified generation with today's secrets")
            return None
        change = self._with_incoming(self._departure(observed, Kind.RESTART), stored, starts=True)
        if as_started and change.new and change.new.generation.id == observed.generation:
            self.starting[want.key] = as_started
        elif drift := situation.drift_of(observed):
            message = f"{observed.name} restarts as it was last verified, although {drift}"
            findings = situation.findings.about(observed.service, observed.hosts)
            findings.warning("replica.drift", message, "deploy.yml applies changes")
        return change

    def _refuse_restart(self, service: str, key: ReplicaKey, why: str) -> None:
        message = f"{key[0]} cannot be restarted, since {why}"
        self._situation.findings.about(service).refuse("replica.not_serving", message, "run deploy.yml")

    def _arrival(self, replica: Replica, observed: ObservedReplica | None, kind: Kind) -> Change:
        """Starts the planned replica in place of whatever the hosts have of it."""
        specs, name = specs_of(replica, self._owner), replica.service.name
        if observed:
            change = self._departure(observed, kind)
        else:
            change = Change(name, replica.key, kind, role=replica.role, audience=self._audiences.of(name, replica.role))
        self.starting[replica.key] = replica
        return replace(self._with_incoming(change, specs, starts=True), prepare=_staging(specs))

    def _departure(self, replica: ObservedReplica, kind: Kind) -> Change:
        situation = self._situation
        if gone := [host for host in replica.hosts if host not in situation.plan.hosts]:
            message = f"{replica.name} may keep a member on {listed(gone)}, which the inventory no longer has"
            findings = situation.findings.about(replica.service, gone)
            findings.warning("replica.member_left", message, "remove that container by hand")
        # With a member out of sight it looks broken, but it may well be serving.
        is_partly_seen = replica.is_active and not situation.scope.sees_all_of(replica.hosts)
        # A launcher says that it serves only while all members of its replica do.
        may_be_whole = is_partly_seen and any(map(launcher_serves, replica.containers.values()))
        has_callers = replica.may_serve or self._is_called_unverified(replica)
        can_be_marked = all(member["running"] and member["verify"] for member in replica.containers.values())
        is_side = replica.role in SIDES and not replica.is_front and replica.generation is not None
        members = {host: self._fleet.reference(replica, host) for host in replica.identities}
        old = Outgoing(
            generation=Generation(members, {}, route_of(replica.identities.values())),
            leaving={host: self._leaving(replica, host, kind) for host in members},
            serves=(has_callers or may_be_whole) and not situation.is_bypassed(replica),
            was_in_rotation=replica.may_serve and not replica.is_unproven,
            is_unhealthy=replica.is_unhealthy,
            drains_at_routers=is_side and can_be_marked and pairing.routers_drain(situation, replica.service),
            has_old_secrets=replica.is_active and situation.intent.deploys and has_other_secrets(situation, replica),
        )
        # A replica that does not run has no request that waiting would save.
        drain_timeout = situation.rollout_of(replica.service, replica.role).drain_timeout if replica.is_active else 0
        change = replace(self._bare(replica, kind), old=old, drain_timeout=drain_timeout)
        return replace(change, fallback=self._fallback(change)) if kind is Kind.REMOVE and replica.is_active else change

    def _is_called_unverified(self, replica: ObservedReplica) -> bool:
        """Only a gateway waits for our verdict. Other callers have a replica of a killed run as soon as it answers."""
        inventory = self._situation.plan.inventory
        service = inventory.services.get(replica.service)
        is_guarded = replica.is_front and (service is None or inventory.is_behind_gateway(service))
        return not is_guarded and replica.is_up and replica.health()[0] is State.SERVING

    def _leaving(self, replica: ObservedReplica, host: str, kind: Kind) -> Leaving:
        if kind is Kind.STOP:
            return "stop"
        # Where a planned replica takes over the container's name, it also takes over the directory.
        has_successor = self._situation.intent.goal is not Goal.REMOVE and (replica.name, host) in self._named
        return "remove" if kind is Kind.REMOVE and not has_successor else "discard"

    def _bare(self, replica: ObservedReplica, kind: Kind) -> Change:
        audience = self._audiences.of(replica.service, replica.role)
        return Change(replica.service, replica.key, kind, role=replica.role, audience=audience)

    def _with_incoming(self, change: Change, members: _Members, starts: bool) -> Change:
        identities = self.identities[change.key] = {host: member["identity"] for host, member in members.items()}
        generation = _generation(members, {"is_new": True, **pairing.reliance(self._situation, change.key)})
        predecessor = self._predecessors.get(change.key)
        before, planned = self._fleet.replicas.get(predecessor or change.key), self._situation.planned.get(change.key)
        new = Incoming(
            generation=generation,
            starts=starts,
            shared_devices=frozenset((h, n) for h, own in identities.items() if own["shared"] for n in own["devices"]),
            predecessor=predecessor,
            predecessor_is_dead=predecessor is not None and before is None,
            changes_secrets=self._changes_secrets(change, before),
            drain_timeout=self._situation.rollout_of(change.service, change.role).drain_timeout,
            master_host=planned.layout.master.leader.name if planned and planned.layout.master else None,
        )
        fallback = self._fallback(change)
        return replace(change, new=new, fallback=fallback if fallback and fallback.id != generation.id else None)

    def _changes_secrets(self, change: Change, before: ObservedReplica | None) -> bool:
        """Without a serving predecessor, the comparison is with a replica that the same clients call now."""
        serving = (own for own in self._audiences.observed(change.audience) if own.may_serve)
        former = before if before and before.may_serve else next(serving, before)
        return former is not None and has_other_secrets(self._situation, former)

    def _fallback(self, change: Change) -> Generation | None:
        may_go_back = self._situation.rollout_of(change.service, change.role).rollback
        stored = self._way_back(change.key, self._fleet.replicas.get(change.key)) if may_go_back else None
        return (
            _generation(stored, {"is_new": True, **pairing.reliance(self._situation, change.key)}) if stored else None
        )

    def _way_back(self, key: ReplicaKey, observed: ObservedReplica | None) -> Mapping[str, StoredGeneration] | None:
        """The last verified generation, unless its secrets have gone out of use."""
        stored = self._fleet.last_verified(key)
        if stored is None or observed is None:
            return None
        host, identity = key[1][0], stored[key[1][0]]["identity"]
        same_role = (other for other in self._fleet.of(observed.service) if other.role == observed.role)
        in_force = {own["access"] for other in same_role if other.may_serve for own in other.identities.values()}
        planned = self._situation.planned.get(key)
        today = access_label(planned.service, host) if planned else identity["access"]
        is_retired = identity["version"] and identity["access"] not in (today, *in_force) and today in in_force
        return None if is_retired else stored

    def _specs_as_labelled(self, replica: Replica, observed: ObservedReplica) -> dict[str, Spec]:
        """A container that goes on running keeps its labels, and its spec must say the same as they do."""
        specs = specs_of(replica, self._owner)
        return {host: {**spec, "identity": observed.identities[host]} for host, spec in specs.items()}

    def _is_rolled_back(self, replica: Replica, observed: ObservedReplica | None) -> bool:
        is_pinned = replica.service.name in self._situation.pins
        return is_pinned and observed is not None and not self._situation.runs_planned_version(observed)


def has_other_secrets(situation: Situation, replica: ObservedReplica) -> bool:
    """Whether the replica has other secrets or certificates than the inventory gives its service."""
    services = situation.plan.inventory.services
    # A service that was renamed is known by its served name.
    renamed = (own for own in services.values() if own and own.served_name in replica.served_names)
    service = services[replica.service] if replica.service in services else next(renamed, None)
    pool = next((pool for pool in (service.pools if service else ()) if pool.role == replica.role), None)
    if pool is None:
        return False
    if replica.version:
        # The label depends on the service's name.
        pool = pool if pool.name == replica.service else replace(pool, name=replica.service)
        return any(own["access"] != access_label(pool, host) for host, own in replica.identities.items())
    # Earlier releases did not label their secrets, so any difference may be one of secrets.
    return bool(pool.secret_env or pool.tls) and not situation.as_started(replica)


def _second_look(replica: ObservedReplica) -> Check:
    leader = replica.containers[replica.hosts[0]]
    is_silent = any(answer["state"] == probing.SILENT for answer in replica.answers)
    seconds = (leader["hung_after"] or _COMPILING_SECONDS) if is_silent else 0
    verify = leader["verify"] or verify_spec(VerifySettings())
    return {"is_new": False, "verify": {**verify, "timeout": seconds + _SECOND_LOOK_SECONDS}}


def _staging(specs: Mapping[str, Spec]) -> list[HostOrder]:
    return [
        (host, {"service": spec["identity"]["service"], "action": "stage", "member": member, "spec": spec})
        for (host, spec), member in zip(specs.items(), _generation(specs, {}).members.values())
    ]


def _adapting(replica: Replica, specs: Mapping[str, Spec], loras: dict[str, str]) -> list[HostOrder]:
    service, verify = replica.service.name, verify_spec(replica.service.verify)
    return [
        (host, {"service": service, "action": "adapt", "member": member, "adapters": loras, "verify": verify})
        for host, member in _generation(specs, {}).members.items()
    ]


def _generation(members: _Members, check: Check) -> Generation:
    references = {host: reference_to(member["identity"], member["runtime"]) for host, member in members.items()}
    route = route_of([member["identity"] for member in members.values()])
    return Generation(references, {**check, "verify": next(iter(members.values()))["verify"]}, route)
