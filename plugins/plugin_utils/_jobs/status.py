"""The job of status.yml: whether each replica and gateway serves, what it runs, and how that differs from the plan."""

from __future__ import annotations

from .._checks import host_checks, image_needs
from .._gateway import checks as gateway_checks
from .._inventory.service import DEFAULTS
from .._reconciler import pairing
from .._state.fleet import ObservedReplica, State
from .._state.situation import Situation
from .._words import listed
from .work import Work


def decide(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    situation.warn_of_pins()
    work, scope = Work(), situation.scope
    for key, planned in situation.planned.items():
        service = planned.service.name
        if (
            planned.in_service
            and not situation.observed(planned)
            and scope.selects(service, planned.name)
            and scope.sees(planned.hosts)
        ):
            work.remarks.notes[key] = "absent"
            message = f"{planned.name} is in the inventory, but not on the hosts"
            situation.findings.about(service, planned.hosts).refuse("replica.not_serving", message, "run deploy.yml")
    outdated: dict[str, list[str]] = {}
    for key, replica in situation.fleet.replicas.items():
        in_service = key not in situation.planned or situation.planned[key].in_service
        if key in situation.superseded:
            work.remarks.notes[key] = "left behind by a move; deploy.yml clears it away"
        elif scope.selects(replica.service, replica.name) and scope.sees(replica.hosts) and in_service:
            _describe(situation, replica, work)
            if replica.is_active and replica.defaults < DEFAULTS:
                outdated.setdefault(replica.service, []).append(replica.name)
    for service, names in outdated.items():
        message = f"better defaults and a newer launcher are waiting for the next change of {listed(names, most=3)}"
        fix = "to get them now, change the service's revision and run deploy.yml"
        situation.findings.about(service).warning("replica.old_defaults", message, fix)
    for name in situation.plan.inventory.services.keys() - situation.plan.services.keys() - situation.fleet.services:
        if scope.selects(name, name):
            message = "the service cannot be planned, and nothing of it runs"
            situation.findings.about(name).refuse(
                "replica.not_serving", message, "mend its errors, then run deploy.yml"
            )
    for name in filter(scope.includes, situation.plan.services):
        pairing.warn_of_absent_master(situation, name)
        image_needs.warn_of_moved_tags(situation, situation.plan.services[name])
    selected = (
        replica for replica in situation.fleet.replicas.values() if scope.selects(replica.service, replica.name)
    )
    held = {
        (host, device)
        for replica in selected
        for host, identity in replica.identities.items()
        for device in identity["devices"]
        if replica.is_active
    }
    host_checks.name_faulty_devices(situation.plan.hosts.values(), situation.findings, needed=held)
    work.remarks.gateways = gateway_checks.judge_answers(situation)
    return work


def _describe(situation: Situation, replica: ObservedReplica, work: Work) -> None:
    (state, detail), drift = replica.health(), situation.drift_of(replica)
    findings = situation.findings.about(replica.service, replica.hosts)
    if state is State.ASLEEP:
        message = f"{replica.name} has been put to sleep, and answers no request"
        findings.warning("replica.asleep", message, "wake it through the engine's API, or run restart.yml")
    elif state is not State.SERVING:
        message = f"{replica.name} does not serve ({state.value})" + (f": {detail}" if detail else "")
        hosts = situation.plan.hosts
        places = [(hosts[host], own["devices"]) for host, own in replica.identities.items() if host in hosts]
        fix = host_checks.fix_for_faulty_place(places) or "logs.yml names the cause; deploy.yml starts it anew"
        findings.refuse("replica.not_serving", message, fix)
    if replica.damaged_files:
        message = f"{replica.name} has damaged files: {listed(replica.damaged_files, most=4)}"
        findings.warning("state.damaged", message, "deploy.yml writes them again, and restarts nothing that serves")
    if drift:
        findings.warning(
            "replica.drift", f"{replica.name} has drifted: {drift}", "deploy.yml --check --diff shows more"
        )
        work.remarks.drifted.add(replica.key)
    answer = f", answers {detail[:60]!r}" if state is State.SERVING and detail else ""
    work.remarks.notes[replica.key] = state.value + (", drifted" if drift else "") + answer
    members = replica.containers.values()
    started = max((member["started_at"] for member in members if member["running"]), default="")
    work.remarks.columns[replica.key] = {
        "IMAGE": ",".join(replica.images),
        "SINCE": _as_time(started),
        "RESTARTS": str(max((member["restarts"] for member in members), default="")),
        "ANSWER": f"{max(answer['seconds'] for answer in replica.answers):.2f} s" if replica.answers else "",
    }


def _as_time(stamp: str) -> str:
    """Docker gives the time in UTC, and Podman with the host's offset."""
    return stamp and f"{stamp[:10]} {stamp[11:19]} {'UTC' if stamp.endswith('Z') else stamp[-6:]}"
