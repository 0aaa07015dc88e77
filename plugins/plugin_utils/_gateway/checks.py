"""What to look at on the gateways' hosts, and what would keep a gateway from starting there."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ...module_utils._findings import Findings
from .._checks import image_needs
from .._inventory.service import GatewaySettings
from .._registered import reason
from .._state.scope import HOST_NEEDS
from .._state.situation import Situation


def orders(situation: Situation) -> dict[str, dict[str, Any]]:
    """By gateway host."""
    sources = image_needs.gateway_sources(situation.plan.inventory)
    images = {name: sources[name]["name"] for name, _ in _selected(situation)}
    return {
        host.name: {"owner": situation.settings.owner, "runtime": host.runtime, "images": images}
        for host in situation.plan.inventory.gateway_hosts.values()
        if images
    }


def check(situation: Situation, warns_of_pulls: bool) -> None:
    sources = image_needs.gateway_sources(situation.plan.inventory)
    obtainable = {sources[name]["name"] for name, _ in _selected(situation) if _can_be_brought(sources[name])}
    for host, result in situation.contact.gateways.items():
        seen = result.get("inspection")
        for name, gateway in _selected(situation):
            findings = situation.findings.about(name, [host])
            if result.get("silent"):
                message = f"the gateway's host cannot be reached: {reason(result)}"
                findings.refuse("host.unreachable", message, "mend the connection, or take it out of ascend_gateway")
            elif not seen:
                findings.refuse("host.unreadable", f"cannot look at the gateway's host: {reason(result)}", HOST_NEEDS)
            elif name in seen["gateways"]:
                _check_room(name, gateway.port, seen, findings)
                image, has_image = sources[name]["name"], seen["gateways"][name]["has_image"]
                if not has_image and image not in obtainable:
                    _refuse_image(sources[name], findings)
                elif not has_image and warns_of_pulls:
                    message = f"the gateway's image {image} is not on the host yet"
                    findings.warning("image.unchecked", message, "deploy.yml gets it")


def _selected(situation: Situation) -> Iterator[tuple[str, GatewaySettings]]:
    for name, service in situation.plan.inventory.services.items():
        if service and service.gateway and situation.scope.includes(name):
            yield name, service.gateway


def _check_room(name: str, port: int, seen: Mapping[str, Any], findings: Findings) -> None:
    # A gateway of this run that has the port either keeps it, which the plan would have refused, or gives it up.
    if port in seen["listening_ports"] and all(port != gateway["port"] for gateway in seen["gateways"].values()):
        message = f"something already listens on the gateway's port {port}"
        findings.error("port.busy", message, "end it, or change gateway.port")
    if foreign := seen["gateways"][name]["foreign_container"]:
        findings.refuse(
            "container.name_taken", f"a container that is not ours is named {foreign}", "rename or remove it"
        )


def _can_be_brought(source: dict[str, Any]) -> bool:
    return bool(source["may_pull"] or (source["archive"] and not image_needs.archive_problem(source)))


def _refuse_image(source: dict[str, Any], findings: Findings) -> None:
    if problem := image_needs.archive_problem(source):
        findings.refuse("image.archive", *problem)
    else:
        message = f"the gateway's image {source['name']} is not on the host, and pull is never"
        findings.refuse("image.missing", message, "save it into the service's image_archive, or load it there")
