"""Decides what brings the hosts in line with the plan."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._checks import fabric_checks, host_checks, image_needs, inspection, occupancy
from .._gateway import checks, routing
from .._planner.plan import Replica, ReplicaKey
from .._planner.planner import model_directory
from .._state.fleet import ObservedReplica, State
from .._state.generation import generation_of, image_id, loads_adapters_live, spec
from .._state.observations import PULLED
from .._state.situation import Outcome, Situation
from .._weights import needs
from .._words import listed
from . import budgets, changes, pairing
from .schedule import Change


def decide(situation: Situation) -> Outcome:
    outcome = _Deployment(situation, checks_everything=False).outcome
    outcome.gateway_sync, outcome.retirement = (
        routing.sync_orders(situation),
        routing.retirement(situation, removing=False),
    )
    return outcome


def preflight(situation: Situation) -> Outcome:
    """What a deploy would check if every replica were to start. It does none of the work."""
    outcome = _Deployment(situation, checks_everything=True).outcome
    for host, pulls in outcome.pulls.items():
        for pull in (pull for pull in pulls if not situation.observations.hosts[host]["images"][pull["name"]]):
            message = f"{pull['name']} is not on the host yet, so it was not checked"
            situation.findings.about(hosts=[host]).warning("image.unchecked", message, "deploy.yml gets and checks it")
    needs.announce(outcome.weights, situation.findings)
    return Outcome(
        inspections=outcome.inspections,
        notes=outcome.notes | {c.key: f"would {c.action}" for wave in outcome.waves for c in wave},
    )


class _Deployment:
    def __init__(self, situation: Situation, checks_everything: bool) -> None:
        self._situation, self._findings = situation, situation.findings
        self.outcome = Outcome()
        self._changes: dict[ReplicaKey, Change] = {}
        self._admitted: list[Replica] = []
        situation.refuse_unknown_names()
        for name in sorted(
            {host for replica in situation.planned.values() if replica.service.has_devices for host in replica.hosts}
        ):
            host = situation.plan.hosts[name]
            if host.seen and not host.maintenance:
                host_checks.compare_with_inventory(host, host.seen, self._findings)
        for key, replica in situation.planned.items():
            change = self._change_for(replica)
            if change:
                self._changes[key] = change
        self._strays = {stray.key for stray in situation.strays()}
        for stray in situation.strays():
            self._deal_with_stray(stray)
        starting = {key for key, change in self._changes.items() if change.start}
        checked = [replica for replica in self._admitted if checks_everything or replica.key in starting]
        for replica in checked:
            self._check_start(replica, self._changes.get(replica.key) or Change(replica.service.name, replica.key, ""))
        fabric_checks.check_tls_switches(checked, self._findings)
        # A pull may yet bring a new image, and with it a start.
        inspected = (r for r in self._admitted if checks_everything or r.key in starting or r.service.pull == "always")
        self.outcome.inspections = inspection.orders(inspected, situation.settings.ping_matrix)
        checks.check(situation, warns_of_pulls=checks_everything)
        self.outcome.weights = needs.plan(situation, self._admitted)
        # Weights that are still to come are not judged.
        for member in filter(needs.awaits_weights, (m for replica in self._admitted for m in replica.members)):
            order = self.outcome.inspections.get(member.host.name, {"weights": []})
            order["weights"] = [path for path in order["weights"] if path != model_directory(member.service)]
        pairing.order(situation, self._changes.values())
        self.outcome.waves = budgets.schedule(situation, list(self._changes.values()))

    def _change_for(self, replica: Replica) -> Change | None:
        situation, observed = self._situation, self._situation.observed(replica)
        service = replica.service.name
        if not replica.in_service:
            if observed and observed.is_active and situation.admits(observed):
                return changes.departure(situation, observed, "stop", "stopped")
            return None
        if not situation.scope.admits(service, replica.name, replica.hosts):
            return None
        if unknown := pairing.unknown_hosts(replica):
            self._leave_undecided(replica, observed, unknown)
            return None
        self._admitted.append(replica)
        image_needs.note(situation, replica, self.outcome)
        return self._change_of_admitted(replica, observed)

    def _change_of_admitted(self, replica: Replica, observed: ObservedReplica | None) -> Change | None:
        situation, service = self._situation, replica.service.name
        generation = generation_of(replica)
        specs = {
            member.host.name: spec(replica, member, generation, situation.settings.owner) for member in replica.members
        }
        state, detail = observed.health() if observed else (State.STOPPED, "")
        stands = state in (State.SERVING, State.WRONG_ANSWER, State.LOADING)
        if (
            observed
            and observed.generation == generation
            and not stands
            and pairing.suffers_from_others(situation, replica, observed)
        ):
            self.outcome.notes[observed.key] = "up to date; it waits for other replicas"
            return None
        if observed and observed.generation == generation and stands and observed.awaits_verification:
            return changes.verification(situation, replica, specs)
        if observed and observed.generation == generation and stands and not observed.is_unproven:
            self.outcome.notes[observed.key] = "up to date"
            if state is State.WRONG_ANSWER:
                fix = "correct verify, or try restart.yml"
                self._findings.about(service, replica.hosts).refuse(
                    "replica.wrong_answer", f"{replica.name}: {detail}", fix
                )
            if not (loads_adapters_live(replica) and observed.lacks_adapters(replica.service.loras)):
                return None
            self._stage(specs)
            return changes.adaptation(situation, replica, observed)
        self._stage(specs)
        action = {State.STOPPED: "start", State.SERVING: "update"}.get(state, f"replace ({state.value})")
        return changes.start(situation, replica, action, specs)

    def _leave_undecided(self, replica: Replica, observed: ObservedReplica | None, hosts: list[str]) -> None:
        self.outcome.notes[replica.key] = "frozen"
        about = self._findings.about(replica.service.name, hosts)
        report = about.warning if observed and observed.is_active else about.refuse
        message = f"{replica.name} needs addresses of hosts that were not asked, so it is left as it is"
        report("split.unknown_host", message, "reach them, or state their ascend_address and ascend_device_ips")

    def _stage(self, specs: Mapping[str, dict[str, Any]]) -> None:
        for host, member_spec in specs.items():
            self.outcome.specs.setdefault(host, []).append(member_spec)

    def _deal_with_stray(self, stray: ObservedReplica) -> None:
        situation = self._situation
        successors = (r for r in situation.plan.services.get(stray.service, ()) if r.in_service)
        if situation.settings.prune and stray.may_serve and not all(situation.scope.sees(r.hosts) for r in successors):
            self.outcome.notes[stray.key] = "left as it is"
            message = f"{stray.name} is not pruned yet, since this run does not reach all replicas of the service"
            self._findings.about(stray.service).warning("replica.undescribed", message, "prune again when it does")
        elif situation.settings.prune and situation.admits(stray):
            self._changes[stray.key] = self._removal(stray)
        elif stray.containers:
            self.outcome.notes[stray.key] = "left as it is"
            fix = f"{situation.how_to_keep(stray)}, or remove it with -e ascend_prune=true"
            message = f"{stray.name} is on the hosts, but the inventory no longer describes it; it is left as it is"
            self._findings.about(stray.service, stray.hosts).warning("replica.undescribed", message, fix)

    def _removal(self, stray: ObservedReplica) -> Change:
        heirs = {host for (name, hosts) in self._situation.planned if name == stray.name for host in hosts}
        return changes.departure(self._situation, stray, "remove", "absent", heirs)

    def _check_start(self, replica: Replica, change: Change) -> None:
        fleet = self._situation.fleet
        for member in replica.members:
            host = member.host.name
            host_checks.check_member(replica, member, fleet.observations[host], self._findings)
            devices, ports = frozenset(member.devices), frozenset(port.number for port in member.ports)
            shared, demand = replica.service.share_devices, member.launch.demand
            claim = occupancy.Claim(
                change.service, change.replica, host, devices, ports, shared, demand.fraction if demand else 0
            )
            occupancy.check_strangers(claim, fleet, self._findings)
            for holder, held in occupancy.ours_in_the_way(claim, fleet):
                if holder.key != replica.key:
                    self._make_way(change, host, holder, held)
        fabric_checks.check(replica, self._findings)
        # While a pull is still to come, the ids may yet change.
        ids = {image_id(member) for member in replica.members}
        if (
            len(ids) > 1
            and None not in ids
            and (replica.service.pull != "always" or self._situation.observations.stage == PULLED)
        ):
            message = f"{replica.members[0].service.image} is a different image on the hosts of {replica.name}"
            self._findings.about(change.service, replica.hosts).error(
                "image.differs", message, "set pull: always, or name it by digest"
            )

    def _make_way(self, change: Change, host: str, holder: ObservedReplica, held: str) -> None:
        situation = self._situation
        prunable = situation.settings.prune and holder.key in self._strays and situation.admits(holder)
        only_a_name = not holder.is_active and situation.scope.sees(holder.hosts)
        if holder.key not in self._changes and (prunable or only_a_name):
            self._changes[holder.key] = self._removal(holder)
        leaving = self._changes.get(holder.key)
        if leaving and leaving.leave:
            change.needs.append(leaving)
            return
        findings = self._findings.about(change.service, [host])
        if holder.key in self._strays and not situation.settings.prune:
            message = f"{change.replica} needs {held}, held by {holder.name} on {listed(holder.hosts)}"
            message += ", which the inventory no longer describes"
            findings.refuse(
                "replica.in_the_way",
                message,
                f"{situation.how_to_keep(holder)}, or replace it with -e ascend_prune=true",
            )
        else:
            message = f"{change.replica} needs {held}, held by {holder.name}, which this run may not touch"
            findings.refuse("replica.in_the_way", message, f"deploy {holder.service} in the same run, or stop it first")
