"""What Prometheus is to scrape: the launcher of every member that should serve, and every gateway."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import TypedDict
from urllib.parse import urlsplit

from ...module_utils._findings import Findings
from ...module_utils._formats import ENDPOINT
from .._inventory import addresses
from .._inventory.gateways import METRICS_PARAMETER, METRICS_PATH, METRICS_VALUE, in_service
from .._inventory.hosts import Host
from .._inventory.settings import Settings
from .._planner.plan import Member, Replica
from .._state.calls import NoAnswer
from .._state.situation import Situation
from .._words import counted, listed

# An address, and the labels of what is found there.
Target = tuple[str, dict[str, str]]


class MonitoringFiles(TypedDict):
    """What the role monitoring needs to write them."""

    directory: str
    targets_name: str
    targets: str


def files(situation: Situation) -> MonitoringFiles:
    """The files always cover the whole fleet, since whatever a run left out would no longer be watched."""
    _check_view(situation)
    owner = situation.settings.owner
    targets = [target for name in situation.plan.services for target in _replicas(situation, name)]
    targets += _gateways(situation)
    targets += _npu_exporters(situation)
    groups = [{"targets": [address], "labels": {**labels, "owner": owner}} for address, labels in targets]
    return {
        "directory": situation.settings.monitoring_dir,
        "targets_name": _targets_name(owner),
        "targets": json.dumps(groups, indent=1, sort_keys=True) + "\n",
    }


def is_in_use(situation: Situation) -> bool:
    """Whether the inventory has hosts for Prometheus, or monitoring.yml has written its targets on the controller."""
    settings = situation.settings
    targets = os.path.join(os.path.expanduser(settings.monitoring_dir), _targets_name(settings.owner))
    snapshot = situation.plan.inventory.snapshot
    return (
        bool(snapshot.monitoring_hosts) or settings.monitoring_dir != Settings.monitoring_dir or os.path.exists(targets)
    )


def why_not_written(host: str, silence: NoAnswer) -> Findings:
    findings = Findings().about(hosts=[host])
    if silence.unreachable:
        message = f"the monitoring host cannot be reached: {silence.reason}"
        findings.refuse("host.unreachable", message, "mend the connection, and run monitoring.yml again")
    else:
        message = f"the files for Prometheus were not written: {silence.reason}"
        findings.refuse("monitoring.failed", message, "mend the cause, and run monitoring.yml again")
    return findings


def _targets_name(owner: str) -> str:
    return f"ascend-targets.{owner}.json"


def _check_view(situation: Situation) -> None:
    plan, scope = situation.plan, situation.scope
    unplaced = [name for name in plan.inventory.services if name not in plan.services]
    if unplaced:
        message = f"{listed(unplaced)} cannot be planned, and would be missing from the targets"
        situation.findings.refuse("monitoring.incomplete", message, "mend its errors, and let the run reach its hosts")
    hosts = dict.fromkeys(host for replica in plan.replicas() if replica.in_service for host in replica.hosts)
    unasked = [host for host in hosts if not scope.sees([host]) and not scope.is_frozen([host])]
    if unasked:
        message = "these hosts were not asked, so their targets come from the inventory alone"
        situation.findings.about(hosts=unasked).warning("monitoring.assumed", message, "run it without --limit")


def _replicas(situation: Situation, service: str) -> Iterator[Target]:
    # For each replica with the launcher of an earlier release: whether its engine can be scraped directly.
    earlier: dict[str, bool] = {}
    for replica in (replica for replica in situation.plan.services[service] if replica.in_service):
        observed = situation.observed(replica)
        launchers = [container["launcher"] for container in observed.containers.values()] if observed else []
        if observed and any(launcher and not launcher.get("metrics") for launcher in launchers):
            targets = list(_engines(replica, observed.endpoints))
            earlier[replica.name] = bool(targets)
            yield from targets
        else:
            yield from ((_launcher(situation, replica, member), _labels(replica, member)) for member in replica.members)
    if earlier:
        _explain_earlier_launchers(situation, service, earlier)


def _launcher(situation: Situation, replica: Replica, member: Member) -> str:
    """Where the member's launcher listens now, or else where it will listen."""
    observed, host = situation.observed(replica), member.host
    if observed and host.name in observed.identities:
        return addresses.endpoint(*observed.identities[host.name]["launcher"])
    return addresses.endpoint(_address_of(situation, host), member.launcher_port)


def _address_of(situation: Situation, host: Host) -> str:
    """A host whose address is not known is scraped by the name under which Ansible reaches it."""
    login = situation.plan.inventory.snapshot.hosts[host.name].get("ansible_host") or host.name
    return host.address if host.has_address else str(login)


def _engines(replica: Replica, running: list[str]) -> Iterator[Target]:
    """The servers whose own metrics are open to other hosts."""
    for member in replica.members:
        for probe in member.launch.probes:
            url = urlsplit(probe.metrics_url)
            if probe.url in running and url.scheme == "http" and not addresses.is_loopback(url.hostname or ""):
                yield url.netloc, {**_labels(replica, member), "api_port": str(urlsplit(probe.url).port)}


def _explain_earlier_launchers(situation: Situation, service: str, is_scraped: dict[str, bool]) -> None:
    direct = [name for name in is_scraped if is_scraped[name]]
    unwatched = [name for name in is_scraped if not is_scraped[name]]
    parts = [
        f"an earlier release started {counted(len(is_scraped), 'replica')} with a launcher that has no metrics",
        *([f"only the engine's own metrics are scraped of {listed(direct, most=4)}"] if direct else []),
        *([f"nothing is watched of {listed(unwatched, most=4)}"] if unwatched else []),
    ]
    fix = "when a rollout suits you, change the service's revision and run deploy.yml, then monitoring.yml"
    situation.findings.about(service).warning("monitoring.earlier_launcher", "; ".join(parts), fix)


def _labels(replica: Replica, member: Member) -> dict[str, str]:
    return {
        # Here, so that the rules hold whatever the operator calls the scrape job.
        "job": "ascend-replicas",
        "service": replica.service.name,
        "replica": replica.name,
        "role": replica.role,
        "host": member.host.name,
        # vLLM's own metrics have a label `engine`.
        "engine_name": replica.service.engine.name,
    }


def _gateways(situation: Situation) -> Iterator[Target]:
    """A gateway whose replicas are all out of service is not expected to serve."""
    inventory = situation.plan.inventory
    for name, gateway in inventory.gateways().items():
        replicas = situation.plan.services.get(name, ())
        if name == ENDPOINT or any(replica.in_service and replica.service.is_front for replica in replicas):
            labels = {
                **({"job": "ascend-endpoint"} if name == ENDPOINT else {"job": "ascend-gateways", "service": name}),
                "__scheme__": "https" if gateway.pem else "http",
                "__metrics_path__": METRICS_PATH,
                f"__param_{METRICS_PARAMETER}": METRICS_VALUE,
            }
            for host in in_service(inventory.gateway_hosts):
                yield addresses.endpoint(host.address, gateway.port), {**labels, "host": host.name}


def _npu_exporters(situation: Situation) -> Iterator[Target]:
    """The vendor's npu-exporter, which the operator runs on every host."""
    port = situation.settings.npu_exporter_port
    for host in situation.plan.hosts.values():
        if port and not host.maintenance:
            address = addresses.endpoint(_address_of(situation, host), port)
            yield address, {"job": "ascend-devices", "host": host.name}
