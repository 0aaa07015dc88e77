"""The jobs of deploy.yml and preflight.yml: what brings the hosts in line with the plan."""

from __future__ import annotations

from .._checks import dry_runs, fabric_checks, firewall_checks, host_checks, image_needs, inspection, occupancy
from .._gateway import checks as gateway_checks
from .._gateway.routing import plan_gateways
from .._planner.plan import Replica, ReplicaKey
from .._planner.planner import model_directory
from .._rollout import changes, gating, kv_pool, pairing, recording, replacing
from .._rollout.budgets import budgets_for
from .._rollout.change import Change
from .._state.fleet import ObservedReplica, State
from .._state.generation import loads_adapters_live, specs_of
from .._state.situation import Situation
from .._weights import needs
from .._words import listed
from .work import Work


def decide(situation: Situation) -> Work:
    work = _Deployment(situation, checks_everything=False).work
    work.pulls = {**gateway_checks.check(situation, warns_of_pulls=False), **work.pulls}
    work.history = recording.for_deploy(situation, work.changes)
    work.gateways = plan_gateways(
        situation, "deploy", {change.key for change in work.changes if change.action == "remove"}
    )
    return work


def preflight(situation: Situation) -> Work:
    """What a deploy would check if every replica were to start."""
    work = _Deployment(situation, checks_everything=True).work
    gateway_checks.check(situation, warns_of_pulls=True)
    for host, image in work.pulls:
        if not situation.observations.hosts[host]["images"][image]:
            message = f"{image} is not on the host yet, so it was not checked"
            situation.findings.about(hosts=[host]).warning("image.unchecked", message, "deploy.yml gets and checks it")
    needs.announce(work.weights, situation.findings)
    return work


class _Deployment:
    def __init__(self, situation: Situation, checks_everything: bool) -> None:
        self._situation, self._findings, self.work = situation, situation.findings, Work()
        self._notes = self.work.remarks.notes
        self._changes: dict[ReplicaKey, Change] = {}
        # The replicas that this run may touch.
        self._admitted: list[Replica] = []
        situation.refuse_unknown_names()
        situation.warn_of_holds()
        for name in sorted(
            {h for replica in situation.planned.values() if replica.service.has_devices for h in replica.hosts}
        ):
            host = situation.plan.hosts[name]
            if host.seen and not host.maintenance:
                host_checks.compare_with_inventory(host, host.seen, self._findings)
        for key, replica in situation.planned.items():
            if change := self._change_for(replica):
                self._changes[key] = change
        self.work.pulls = image_needs.pulls_for(situation, self._admitted)
        self._strays = {stray.key for stray in situation.strays()}
        for stray in situation.strays():
            self._deal_with_stray(stray)
        self._clear_leftovers()
        replacing.add_to(situation, self._changes)
        self._check(checks_everything)
        host_checks.name_faulty_devices(situation.plan.hosts.values(), self._findings)
        pairing.order(situation, self._changes.values())
        gating.add_to(situation, self._changes.values())
        kv_pool.order(situation, self._changes.values())
        self.work.changes = list(self._changes.values())
        self.work.budgets = budgets_for(situation, self.work.changes)

    def _check(self, everything: bool) -> None:
        situation = self._situation
        starting = {key for key, change in self._changes.items() if change.starts}
        checked = [replica for replica in self._admitted if everything or replica.key in starting]
        for replica in checked:
            self._check_start(replica, self._changes.get(replica.key) or Change(replica.service.name, replica.key, ""))
        fabric_checks.check_tls_switches(checked, self._findings)
        in_service = (replica for replica in situation.planned.values() if replica.in_service)
        host_checks.check_lent_memory((member for replica in in_service for member in replica.members), self._findings)
        # A pull may yet bring a new image, and with it a start.
        inspected = (r for r in self._admitted if everything or r.key in starting or r.service.pull == "always")
        self.work.inspections = inspection.orders(inspected, situation.settings.ping_matrix)
        to_start = [replica for replica in checked if replica.key in starting]
        dry_runs.check(situation, to_start, self._admitted, self.work.inspections, self.work.pulls)
        self.work.weights = needs.plan(situation, self._admitted)
        # Weights that are still to come are not judged.
        for member in filter(needs.awaits_weights, (m for replica in self._admitted for m in replica.members)):
            if order := self.work.inspections.get(member.host.name):
                order["weights"] = [path for path in order["weights"] if path != model_directory(member.service)]

    def _change_for(self, replica: Replica) -> Change | None:
        situation, observed = self._situation, self._situation.observed(replica)
        if replica.service.name in situation.held:
            self._notes[replica.key] = "rolled back, and left as it is"
            return None
        if not replica.in_service:
            must_stop = observed and observed.is_active and situation.may_take_down(observed)
            return changes.departure(situation, observed, "stop", "stop") if observed and must_stop else None
        if not situation.scope.admits(replica.service.name, replica.name, replica.hosts):
            return None
        if unknown := pairing.unknown_hosts(replica):
            self._leave_undecided(replica, observed, unknown)
            return None
        self._admitted.append(replica)
        state = observed.health()[0] if observed else State.STOPPED
        if observed and (as_started := situation.as_started(observed)):
            if state is State.ASLEEP:
                self._notes[replica.key] = "asleep, and left as it is"
                return None
            stands = state in (State.SERVING, State.WRONG_ANSWER, State.LOADING)
            if not stands and pairing.suffers_from_others(situation, replica, observed):
                self._notes[replica.key] = "up to date; it waits for other replicas"
                return None
            if stands and (observed.awaits_verification or not observed.is_unproven):
                return self._change_in_place(as_started, observed)
        action = {State.STOPPED: "start", State.SERVING: "update", State.ASLEEP: "update"}.get(
            state, f"replace ({state.value})"
        )
        return changes.start(situation, replica, action, specs_of(replica, situation.settings.owner))

    def _change_in_place(self, replica: Replica, observed: ObservedReplica) -> Change | None:
        """For a replica that runs what the inventory describes, and so needs no restart."""
        situation, owner, (state, detail) = self._situation, self._situation.settings.owner, observed.health()
        if observed.awaits_verification:
            return changes.verification(situation, replica, specs_of(replica, owner), bool(observed.damaged_files))
        self._notes[replica.key] = "up to date"
        if state is State.WRONG_ANSWER:
            findings = self._findings.about(replica.service.name, replica.hosts)
            findings.refuse("replica.wrong_answer", f"{replica.name}: {detail}", "correct verify, or try restart.yml")
        if loads_adapters_live(replica) and observed.lacks_adapters(replica.service.loras):
            return changes.adaptation(replica, specs_of(replica, owner))
        if observed.damaged_files:
            return changes.repair(situation, replica, specs_of(replica, owner))
        has_old_unit = any(situation.observations.hosts[host]["has_old_unit"] for host in replica.hosts)
        return changes.new_boot_unit(replica, specs_of(replica, owner)) if has_old_unit else None

    def _leave_undecided(self, replica: Replica, observed: ObservedReplica | None, hosts: list[str]) -> None:
        self._notes[replica.key] = "frozen"
        about = self._findings.about(replica.service.name, hosts)
        report = about.warning if observed and observed.is_active else about.refuse
        message = f"{replica.name} needs addresses of hosts that were not asked, so it is left as it is"
        report("split.unknown_host", message, "reach them, or state their ascend_address and ascend_device_ips")

    def _clear_leftovers(self) -> None:
        situation, admitted = self._situation, {replica.name for replica in self._admitted}
        for key in sorted(key for key in situation.superseded if key[0] in admitted):
            self._changes[key] = changes.leftover(situation, situation.fleet.replicas[key])

    def _deal_with_stray(self, stray: ObservedReplica) -> None:
        situation = self._situation
        successors = (r for r in situation.plan.services.get(stray.service, ()) if r.in_service)
        if situation.settings.prune and stray.may_serve and not all(situation.scope.sees(r.hosts) for r in successors):
            self._notes[stray.key] = "left as it is"
            message = f"{stray.name} is not pruned yet, since this run does not reach all replicas of the service"
            self._findings.about(stray.service).warning("replica.undescribed", message, "prune again when it does")
        elif situation.settings.prune and situation.may_take_down(stray):
            self._changes[stray.key] = self._removal(stray)
        elif stray.containers:
            self._notes[stray.key] = "left as it is"
            fix = f"{situation.how_to_keep(stray)}, or remove it with -e ascend_prune=true"
            message = f"{stray.name} is on the hosts, but the inventory no longer describes it; it is left as it is"
            self._findings.about(stray.service, stray.hosts).warning("replica.undescribed", message, fix)

    def _removal(self, stray: ObservedReplica) -> Change:
        heirs = {host for (name, hosts) in self._situation.planned if name == stray.name for host in hosts}
        is_described = stray.service in self._situation.plan.inventory.services
        return changes.departure(self._situation, stray, "remove", "shelve" if is_described else "remove", heirs)

    def _check_start(self, replica: Replica, change: Change) -> None:
        fleet = self._situation.fleet
        for member in replica.members:
            host = member.host.name
            host_checks.check_member(replica, member, fleet.observations[host], self._findings)
            devices, ports = frozenset(member.devices), frozenset(port.number for port in member.ports)
            shared, demand = replica.service.share_devices, member.launch.demand
            claim = occupancy.Claim(
                change.service, change.name, host, devices, ports, shared, demand.fraction if demand else 0
            )
            replaced = [old for at, old in change.replaced if at == host]
            occupancy.check_strangers(claim, fleet, self._findings, replaced)
            for other, taken in occupancy.ours_in_the_way(claim, fleet):
                if other.key != replica.key:
                    self._make_way(change, host, other, taken)
        fabric_checks.check(replica, self._findings)
        firewall_checks.check_replica(self._situation, replica)
        image_needs.check_same_image(self._situation, replica)

    def _make_way(self, change: Change, host: str, other: ObservedReplica, taken: str) -> None:
        """Has the change wait for the replica that has its devices, port or name, if this run may take that away."""
        situation = self._situation
        prunable = situation.settings.prune and other.key in self._strays and situation.may_take_down(other)
        only_a_name = not other.is_active and situation.scope.sees(other.hosts)
        if other.key not in self._changes and (prunable or only_a_name):
            self._changes[other.key] = self._removal(other)
        if other.key in self._changes and self._changes[other.key].leave:
            change.needs.append(other.key)
            return
        findings, message = (
            self._findings.about(change.service, [host]),
            f"{change.name} needs {taken}, held by {other.name}",
        )
        if other.key in self._strays and not situation.settings.prune:
            message += f" on {listed(other.hosts)}, which the inventory no longer describes"
            fix = f"{situation.how_to_keep(other)}, or replace it with -e ascend_prune=true"
        else:
            message += ", which this run may not touch"
            fix = f"deploy {other.service} in the same run, or stop it first"
        findings.refuse("replica.in_the_way", message, fix)
