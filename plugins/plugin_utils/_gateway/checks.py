"""What would keep a gateway from starting, and whether the gateways that run answer."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...module_utils._containers import probing
from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT, GatewaySpec
from ...module_utils._gateway.messages import GatewayObservation, GatewayReport
from ...module_utils._messages import Pull
from .._checks import firewall_checks, host_checks, image_needs
from .._inventory.service import Service
from .._inventory.snapshot import Inventory
from .._state.calls import HOST_NEEDS
from .._state.fleet import State
from .._state.observations import PullKey
from .._state.questions import wanted_gateways
from .._state.situation import Situation
from .._words import listed
from .access import check_floating, warn_of_open_ports
from .routing import has_wrong_routes, is_selected, parts_of, predecessor_of


class Entrance(NamedTuple):
    """Where clients reach a service."""

    service: str
    host: str
    at_endpoint: bool = False


def report_silent_hosts(situation: Situation) -> None:
    inventory = situation.plan.inventory
    for host, silence in situation.observations.silent_gateways.items():
        for name in filter(situation.scope.includes, wanted_gateways(inventory, inventory.gateway_hosts[host])):
            findings = situation.findings.about(name, [host])
            if silence.unreachable and inventory.gateway_hosts[host].maintenance:
                message = f"the gateway host {host} is in maintenance, and does not answer"
                findings.warning("host.unreachable", message, "run deploy.yml when it is back")
            elif silence.unreachable:
                message = f"the gateway host {host} cannot be reached: {silence.reason}"
                findings.refuse("host.unreachable", message, "mend the connection, or set ascend_maintenance: true")
            else:
                findings.refuse("host.unreadable", f"cannot read the gateway host {host}: {silence.reason}", HOST_NEEDS)


def check(situation: Situation, warns_of_pulls: bool) -> dict[PullKey, Pull]:
    """Returns the images to bring."""
    pulls: dict[PullKey, Pull] = {}
    lacking = []
    for host, name, wanted, report in _wanted(situation):
        findings = situation.findings.about(name, [host])
        _check_room(wanted["port"], report, situation.observations.gateways[host], findings)
        _check_predecessor(situation, host, name, findings)
        _check_firewall(situation, host, wanted["port"], findings)
        host_checks.check_docker(situation.observations.gateways[host]["old_docker"], findings)
        service = _lender_of_image(situation.plan.inventory, name, wanted["image"])
        if service and not report["has_image"]:
            source = image_needs.source_of(situation.plan.inventory, service, wanted["image"])
            lacking.append((host, source, findings))
            if source.can_be_brought:
                pulls.setdefault(
                    (host, source.name, ""),
                    source.pull_of({"name": source.name, "id": None, "runtime": report["runtime"], "searches": {}}),
                )
    check_floating(situation, judges_holders=False)
    for host, source, findings in lacking:
        if (key := (host, source.name, "")) in pulls:
            image_needs.report_failed_pull(situation, key, source, findings)
            if warns_of_pulls:
                findings.warning(
                    "image.unchecked", f"the gateway's image {source.name} is not on the host yet", "deploy.yml gets it"
                )
        elif problem := source.archive_problem:
            findings.refuse("image.archive", *problem)
        else:
            message = f"the gateway's image {source.name} is not on the host, and pull is never"
            findings.refuse("image.missing", message, "save it into the service's image_archive, or load it there")
    return {key: pull for key, pull in pulls.items() if key not in situation.observations.pulls}


def judge_answers(situation: Situation) -> dict[Entrance, str]:
    """Reports the gateways that do not serve. Returns what to show of each."""
    notes, inventory = {}, situation.plan.inventory
    wanted = {False: inventory.gateways().keys() - {ENDPOINT}, True: {own.name for own in inventory.at_endpoint()}}
    check_floating(situation, judges_holders=True)
    warn_of_open_ports(situation)
    for host, seen in situation.observations.gateways.items():
        for name, report, at_endpoint in parts_of(seen) if not inventory.gateway_hosts[host].maintenance else ():
            if name in (wanted[True] if at_endpoint else inventory.gateways()) and is_selected(situation, name):
                _compare(situation, Entrance(name, host, at_endpoint), report)
            is_wanted = name in wanted[at_endpoint] and situation.scope.selects(name, name)
            is_idle = name in situation.plan.services and not any(r.in_service for r in situation.plan.services[name])
            if not is_idle and is_selected(situation, name) and (report["verdict"] or is_wanted):
                notes[Entrance(name, host, at_endpoint)] = _judge(situation, Entrance(name, host, at_endpoint), report)
    return notes


def _compare(situation: Situation, place: Entrance, report: GatewayReport) -> None:
    """What a service with errors should be is not known."""
    if not report["settings"] or place.service in situation.in_doubt:
        return
    differences = list(report["differences"])
    if has_wrong_routes(situation, place.host, place.service, report, place.at_endpoint):
        differences.append("replicas")
    kind = "endpoint" if place.at_endpoint or place.service == ENDPOINT else "gateway"
    findings = situation.findings.about(place.service, [place.host])
    if report["is_stale"] and not place.at_endpoint:
        findings.refuse(
            "gateway.differs", f"the {kind} has missed the removal of a key, and serves nothing", "run deploy.yml"
        )
    elif differences:
        findings.refuse(
            "gateway.differs", f"the {kind} differs from the inventory in its {listed(differences)}", "run deploy.yml"
        )


def _judge(situation: Situation, place: Entrance, report: GatewayReport) -> str:
    findings, answer = situation.findings.about(place.service, [place.host]), report["verdict"]
    kind = "endpoint" if place.at_endpoint else "gateway"
    if report["settings"]:  # It was asked on loopback, which no firewall closes.
        about = findings.about(ENDPOINT, [place.host]) if place.at_endpoint else findings
        _check_firewall(situation, place.host, report["settings"]["port"], about)
    if answer and answer["state"] in (probing.SERVING, probing.BUSY):
        return f"{answer['state']}, answers in {answer['seconds']:.2f} s"
    if report["exists"] and not report["settings"]:
        findings.refuse("state.damaged", f"the {kind}'s state.json is damaged, so it cannot be asked", "run deploy.yml")
        return "damaged"
    if answer and report["is_current"] and _sleeps(situation, place.service):
        return "its replicas are asleep"
    is_late = answer and answer["state"] == probing.SILENT
    if is_late and report["is_current"] and situation.fleet.keeps_requests_waiting(place.service):
        return "its replicas are too busy to answer in time"
    absent = "it does not have this service" if place.at_endpoint else "it is not on the host"
    message = f"the {kind} does not serve: {answer['detail'] if answer else absent}"
    findings.refuse("gateway.not_serving", message, "deploy.yml starts it, and the replicas that are down")
    return "not serving"


def _lender_of_image(inventory: Inventory, name: str, image: str) -> Service | None:
    """The service whose `pull` and `image_archive` bring a gateway's image. For the endpoint, any that can."""
    if name != ENDPOINT:
        return inventory.services[name]
    sources = [(image_needs.source_of(inventory, own, image), own) for own in filter(None, inventory.services.values())]
    ranked = sorted(sources, key=lambda entry: (not entry[0].can_be_brought, not entry[1].image_archive))
    return ranked[0][1] if ranked else None


def _sleeps(situation: Situation, service: str) -> bool:
    """Whether all replicas of a role are asleep, which leaves the gateway nothing to answer with."""
    replicas = [replica for replica in situation.fleet.replicas.values() if replica.service == service]
    asleep = {replica.role for replica in replicas if replica.health()[0] is State.ASLEEP}
    return bool(asleep - {replica.role for replica in replicas if replica.health()[0] is State.SERVING})


def _wanted(situation: Situation) -> Iterator[tuple[str, str, GatewaySpec, GatewayReport]]:
    inventory = situation.plan.inventory
    for host, seen in situation.observations.gateways.items():
        for name, wanted in wanted_gateways(inventory, inventory.gateway_hosts[host]).items():
            if situation.scope.includes(name):
                yield host, name, wanted, seen["gateways"][name]


def _check_firewall(situation: Situation, host: str, port: int, findings: Findings) -> None:
    if firewall := situation.observations.gateways[host]["firewall"]:
        address = situation.plan.inventory.gateway_hosts[host].address
        firewall_checks.check_clients(situation, firewall, address, [port], "the gateway's port", findings)


def _check_predecessor(situation: Situation, host: str, name: str, findings: Findings) -> None:
    """A gateway does not read the model's name, so two models behind it would each get the other's requests."""
    other, service = predecessor_of(situation, host, name), situation.plan.inventory.services.get(name)
    if other and service and not situation.settings.prune:
        members = (member for replica in situation.fleet.of(other) for member in replica.containers.values())
        if any(member["active"] and member["served_name"] != service.served_name for member in members):
            message = f"the gateway of {other}, which serves another model, has the port"
            findings.refuse("port.busy", message, f"replace {other} with -e ascend_prune=true, or choose another port")


def _check_room(port: int, report: GatewayReport, seen: GatewayObservation, findings: Findings) -> None:
    # A gateway of ours that has the port either keeps it, which the plan would have refused, or gives it up.
    ours = {other["settings"]["port"] for other in seen["gateways"].values() if other["settings"]}
    is_damaged = report["exists"] and not report["settings"]
    if port in seen["listening_ports"] and port not in ours and not is_damaged:
        findings.error(
            "port.busy", f"something already listens on the gateway's port {port}", "end it, or choose another port"
        )
    if foreign := report["foreign_container"]:
        findings.refuse(
            "container.name_taken", f"a container that is not ours is named {foreign}", "rename or remove it"
        )
