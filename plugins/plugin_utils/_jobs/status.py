"""The job of status.yml: whether each replica and gateway serves, what it runs, and how that differs from the plan."""

from __future__ import annotations

from typing import cast

from ...module_utils._containers import probing
from ...module_utils._messages import RequestQueue
from .._checks import host_checks, image_needs
from .._gateway import checks as gateway_checks
from .._inventory.service import DEFAULTS, SIDES
from .._reconciler import masters
from .._reports.console import QUOTED_CHARACTERS, Row
from .._state.fleet import ObservedReplica, State
from .._state.situation import Situation
from .._words import counted, listed
from .work import Work


def decide(situation: Situation) -> Work:
    situation.refuse_unknown_names()
    situation.warn_of_pins()
    work = Work()
    _report_absent_replicas(situation, work)
    _report_observed_replicas(situation, work)
    _report_unplanned_services(situation)
    for name in filter(situation.scope.includes, situation.plan.services):
        masters.warn_if_away(situation, name)
        image_needs.warn_of_moved_tags(situation, situation.plan.services[name])
    host_checks.name_faulty_devices(situation.plan.hosts.values(), situation.findings, needed=_held_devices(situation))
    work.remarks.gateways = gateway_checks.judge_answers(situation)
    return work


def _report_absent_replicas(situation: Situation, work: Work) -> None:
    scope = situation.scope
    for key, planned in situation.planned.items():
        service = planned.service.name
        was_looked_for = scope.selects(service, planned.name) and scope.sees(planned.hosts)
        if was_looked_for and planned.in_service and not situation.observed(planned):
            work.remarks.notes[key] = "absent"
            message = f"{planned.name} is in the inventory, but not on the hosts"
            situation.findings.about(service, planned.hosts).refuse("replica.not_serving", message, "run deploy.yml")


def _report_observed_replicas(situation: Situation, work: Work) -> None:
    scope = situation.scope
    outdated_by_service: dict[str, list[str]] = {}
    for key, replica in situation.fleet.replicas.items():
        in_service = key not in situation.planned or situation.planned[key].in_service
        if key in situation.superseded:
            work.remarks.notes[key] = "left behind by a move; deploy.yml clears it away"
        elif scope.selects(replica.service, replica.name) and scope.sees(replica.hosts) and in_service:
            _describe(situation, replica, work)
            if replica.is_active and replica.defaults < DEFAULTS:
                outdated_by_service.setdefault(replica.service, []).append(replica.name)
                _report_open_router(situation, replica)
    for service, names in outdated_by_service.items():
        message = f"better defaults and a newer launcher are waiting for the next change of {listed(names, most=3)}"
        fix = "to get them now, change the service's revision and run deploy.yml"
        situation.findings.about(service).warning("replica.old_defaults", message, fix)


def _report_open_router(situation: Situation, replica: ObservedReplica) -> None:
    """Before version 3 of the defaults, a router passed the key on to the engines and asked its clients for none."""
    service = situation.plan.inventory.services.get(replica.service)
    if replica.role == "router" and replica.defaults < 3 and service and service.api_key:
        message = f"{replica.name} asks clients for no key, since an earlier release started it"
        fix = "give clients the service's key; then change its revision and run deploy.yml"
        situation.findings.about(replica.service).warning("split.open_router", message, fix)


def _report_unplanned_services(situation: Situation) -> None:
    for name in situation.plan.inventory.services.keys() - situation.plan.services.keys() - situation.fleet.services:
        if situation.scope.selects(name, name):
            message = "the service cannot be planned, and nothing of it runs"
            fix = "mend its errors, then run deploy.yml"
            situation.findings.about(name).refuse("replica.not_serving", message, fix)


def _held_devices(situation: Situation) -> set[tuple[str, int]]:
    """The host and id of each device that a selected replica holds."""
    return {
        (host, device)
        for replica in situation.fleet.replicas.values()
        if replica.is_active and situation.scope.selects(replica.service, replica.name)
        for host, identity in replica.identities.items()
        for device in identity["devices"]
    }


def _describe(situation: Situation, replica: ObservedReplica, work: Work) -> None:
    findings = situation.findings.about(replica.service, replica.hosts)
    note = [_judge_state(situation, replica)]
    if replica.damaged_files:
        message = f"{replica.name} has damaged files: {listed(replica.damaged_files, most=4)}"
        findings.warning("state.damaged", message, "deploy.yml writes them again, and restarts nothing that serves")
    if drift := situation.drift_of(replica):
        message = f"{replica.name} has drifted: {drift}"
        findings.warning("replica.drift", message, "deploy.yml --check --diff shows more")
        work.remarks.drifted.add(replica.key)
        note.append("drifted")
    state, detail = replica.health()
    # The detail of a busy replica is why it gave no answer.
    if state is State.SERVING and detail and not replica.is_busy:
        note.append(f"answers {detail[:QUOTED_CHARACTERS]!r}")
    work.remarks.notes[replica.key] = ", ".join(note)
    work.remarks.columns[replica.key] = _columns(replica)


def _judge_state(situation: Situation, replica: ObservedReplica) -> str:
    """Reports a replica that does not serve as it should. Returns its state, as the table shows it."""
    state, detail = replica.health()
    findings = situation.findings.about(replica.service, replica.hosts)
    if replica.is_overloaded:
        _warn_of_overload(situation, replica)
        return "serving, overloaded"
    if (state is State.SERVING and replica.is_busy) or situation.fleet.waits_for_busy_replicas(replica):
        return "serving, busy"
    if state is State.ASLEEP:
        message = f"{replica.name} has been put to sleep, and answers no request"
        findings.warning("replica.asleep", message, "wake it through the engine's API, or run restart.yml")
    elif state is not State.SERVING:
        message = f"{replica.name} does not serve ({state.value})" + (f": {detail}" if detail else "")
        hosts = situation.plan.hosts
        places = [(hosts[host], own["devices"]) for host, own in replica.identities.items() if host in hosts]
        fix = host_checks.fix_for_faulty_place(places) or "logs.yml names the cause; deploy.yml starts it anew"
        findings.refuse("replica.not_serving", message, fix)
    return state.value


def _warn_of_overload(situation: Situation, replica: ObservedReplica) -> None:
    queue = cast(RequestQueue, replica.queue)
    message = f"{replica.name} is overloaded: it has {counted(queue['waiting'], 'request')} waiting"
    message += f" and {queue['running']} running"
    if replica.is_busy:
        message += ", and was too busy to answer ours"
    replicas = f"{replica.role} replicas" if replica.role in SIDES else "replicas"
    fix = f"if this lasts, add {replicas} or send less; benchmark.yml measures how much the service can take"
    situation.findings.about(replica.service, replica.hosts).warning("replica.overloaded", message, fix)


def _columns(replica: ObservedReplica) -> Row:
    members = replica.containers.values()
    started = max((member["started_at"] for member in members if member["running"]), default="")
    queue = replica.queue
    return {
        "QUEUE": str(queue["waiting"]) if queue else "",
        "RUNNING": str(queue["running"]) if queue else "",
        "IMAGE": ",".join(replica.images),
        "SINCE": _as_time(started) if started else "",
        "RESTARTS": str(max((member["restarts"] for member in members), default="")),
        "ANSWER": _answer_time(replica),
    }


def _answer_time(replica: ObservedReplica) -> str:
    if any(answer["state"] in (probing.BUSY, probing.SILENT) for answer in replica.answers):
        return "none"
    return f"{max(answer['seconds'] for answer in replica.answers):.2f} s" if replica.answers else ""


def _as_time(stamp: str) -> str:
    """Shortens an RFC 3339 time. Docker gives it in UTC, and Podman with the host's offset."""
    date, __, time = stamp.partition("T")
    zone = "UTC" if stamp.endswith("Z") else stamp[-len("+08:00") :]
    return f"{date} {time[: len('12:00:00')]} {zone}"
