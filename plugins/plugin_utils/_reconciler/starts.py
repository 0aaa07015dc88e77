"""Checks that each replica can start where it is to, and finds the replicas that have to make room for it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ...module_utils._formats import Identity
from .._checks import fabric_checks, firewall_checks, host_checks, occupancy
from .._planner.device_faults import fault_of
from .._planner.layout import ReplicaKey
from .._planner.plan import Member, Replica
from .._planner.planner import model_directory
from .._rollout.change import Change
from .._state.fleet import ObservedReplica
from .._state.generation import identity_of
from .._state.pins import NOTHING_ELSE
from .._state.situation import Situation
from .._weights.needs import awaits_weights
from .._words import listed
from .compare import Comparison
from .wanted import Condition, Want


class Starts:
    """It may add the removal of a stopped replica that has only a container's name in the way."""

    def __init__(self, situation: Situation, comparison: Comparison, changes: dict[ReplicaKey, Change]) -> None:
        self._situation, self._findings = situation, situation.findings
        self._comparison, self._changes = comparison, changes
        # By change, the changes that free its devices, ports or name.
        self.needs: dict[ReplicaKey, list[ReplicaKey]] = defaultdict(list)

    def check(self, replicas: Sequence[Replica]) -> None:
        """These get all checks. Any other start is of a stored generation, which the inventory no longer describes."""
        situation, planned = self._situation, {replica.key for replica in replicas}
        for replica in replicas:
            for member in replica.members:
                self._check_member(replica, member)
            fabric_checks.check(replica, self._findings)
            firewall_checks.check_replica(situation, replica)
        fabric_checks.check_tls_switches(replicas, self._findings)
        for key in [key for key, change in self._changes.items() if change.starts and key not in planned]:
            for host, identity in self._comparison.identities[key].items():
                self._check_stored(key, host, identity)

    def _check_member(self, replica: Replica, member: Member) -> None:
        host, demand = member.host.name, member.launch.demand
        self._check_pinned_weights(replica, member)
        host_checks.check_member(replica, member, self._situation.fleet.observations[host], self._findings)
        claim = occupancy.claim_of(host, identity_of(replica, member, "", ""))
        self._check_room(replica.key, claim._replace(fraction=demand.fraction if demand else 0))

    def _check_stored(self, key: ReplicaKey, host: str, identity: Identity) -> None:
        findings = self._findings.about(identity["service"], [host])
        devices = (own for own in self._situation.plan.hosts[host].npu["devices"] if own["id"] in identity["devices"])
        for fault in filter(None, map(fault_of, devices)):
            host_checks.report_fault(fault, findings, is_needed=True)
        self._check_room(key, occupancy.claim_of(host, identity))

    def _check_pinned_weights(self, replica: Replica, member: Member) -> None:
        pin, directory, facts = (
            self._situation.pins.get(replica.service.name),
            model_directory(member.service),
            member.host.facts,
        )
        if pin is None or not member.devices or awaits_weights(member):
            return
        findings, found = self._findings.about(replica.service.name, [member.host.name]), facts["models"][directory]
        inspected = facts["inspection"]["weights"].get(directory, {}) if facts["inspection"] else {}
        recorded = pin.version["weights"].get(directory)
        subject, fix = f"the weights of deployment {pin.number} in {directory}", f"bring them back, or {NOTHING_ELSE}"
        if found["problem"] or inspected.get("missing"):
            findings.refuse("rollback.gone", f"{subject} are gone", fix)
        elif (
            recorded
            and recorded["fingerprint"]
            and inspected.get("fingerprint", recorded["fingerprint"]) != recorded["fingerprint"]
        ):
            findings.refuse("rollback.gone", f"{subject} have changed", fix)
        elif recorded and recorded["stamps"].get(member.host.name) not in (None, found.get("weights", {}).get("stamp")):
            fix = f"if they were only copied again, add rollback.gone to ascend_ignore_findings; else {NOTHING_ELSE}"
            findings.error("rollback.gone", f"{subject} have been written to since", fix)

    def _check_room(self, key: ReplicaKey, claim: occupancy.Claim) -> None:
        change, fleet = self._changes.get(key), self._situation.fleet
        replaced = [old for host, old in (change.replaced if change else ()) if host == claim.host]
        occupancy.check_strangers(claim, fleet, self._findings, replaced)
        for other, taken in occupancy.ours_in_the_way(claim, fleet):
            if other.key != key:
                self._make_room(key, claim, other, taken)

    def _make_room(self, key: ReplicaKey, claim: occupancy.Claim, other: ObservedReplica, taken: str) -> None:
        """Has the change wait for the replica that has its devices, port or name, if this run may take that away."""
        situation = self._situation
        is_stray = other.key not in situation.planned and other.service not in situation.in_doubt
        is_prunable = (
            situation.settings.prune and is_stray and situation.intent.deploys and situation.may_take_down(other)
        )
        has_only_the_name = not other.is_active and situation.scope.sees(other.hosts)
        if other.key not in self._changes and (is_prunable or has_only_the_name):
            removal = self._comparison.change_for(Want(other.key, Condition.ABSENT, None, other))
            self._changes.update({other.key: removal} if removal else {})
        if other.key in self._changes and self._changes[other.key].old:
            self.needs[key] += [] if other.key in self.needs[key] else [other.key]
            return
        message = f"{key[0]} needs {taken}, held by {other.name}"
        if not situation.intent.deploys:
            fix = "run deploy.yml"
        elif is_stray and not situation.settings.prune:
            message += f" on {listed(other.hosts)}, which the inventory no longer describes"
            fix = f"{situation.how_to_keep(other)}, or replace it with -e ascend_prune=true"
        else:
            message += ", which this run may not touch"
            fix = f"deploy {other.service} in the same run, or stop it first"
        self._findings.about(claim.service, [claim.host]).refuse("replica.in_the_way", message, fix)


def check_hosts(situation: Situation) -> None:
    """The checks that do not depend on what is about to start."""
    with_devices = {
        host for replica in situation.planned.values() if replica.service.has_devices for host in replica.hosts
    }
    for host in (host for name, host in situation.plan.hosts.items() if name in with_devices):
        if host.seen and not host.maintenance:
            host_checks.compare_with_inventory(host, host.seen, situation.findings)
    in_service = (replica for replica in situation.planned.values() if replica.in_service)
    host_checks.check_lent_memory((member for replica in in_service for member in replica.members), situation.findings)
