"""Checks a MindIE replica's container, hosts and devices."""

from __future__ import annotations

import re

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._planner.layout import Layout
from ..._words import id_ranges
from . import daemons

_MOST_DOCUMENTED_NODES = 4


def check(layout: Layout, findings: Findings) -> None:
    service = layout.service
    if service.executor not in (None, "mp") and not (daemons.is_side(layout) and service.executor == "external"):
        findings.error("executor.unavailable", f"MindIE has no executor {service.executor} here", "remove executor")
    arguments = " ".join(service.container.extra_args)
    if re.search(r"--ipc[ =](host|container:)|/dev/shm", arguments) or any(
        "/dev/shm" in mount.split(":")[1] for mount in service.container.mounts
    ):
        message = "MindIE's set_env.sh deletes everything in /dev/shm, which this container would share"
        findings.error("mindie.shared_shm", message, "keep IPC private, and raise container.shm_size instead")
    if re.search(r":1\.0\.RC\d", service.image, re.IGNORECASE) and service.version < (2, 0, 0):
        message = "the release candidates of MindIE 1.0 lay config.json out in another way than is written here"
        findings.warning("mindie.undocumented", message, "use 1.0.0 or later")
    if layout.nodes > 1 or daemons.is_side(layout):
        check_addresses(layout, findings)
    if layout.nodes > 1:
        _check_across_hosts(layout, findings)


def check_addresses(layout: Layout, findings: Findings) -> None:
    if unknown := [slot.host.name for slot in layout.slots if not slot.host.has_address]:
        message = "MindIE's rank table needs the host's address"
        findings.about(hosts=unknown).refuse("host.address", message, "set ascend_address")


def _check_across_hosts(layout: Layout, findings: Findings) -> None:
    if any(layout.service.on(host).options != layout.leader_service.options for host in layout.hosts):
        message = "host_overrides gives the members of one replica different options, which MindIE cannot reconcile"
        findings.error("replica.mixed_overrides", message, "override them for all hosts of the replica")
    if layout.nodes > _MOST_DOCUMENTED_NODES and not daemons.is_side(layout):
        message = f"the vendor supports replicas of at most {_MOST_DOCUMENTED_NODES} hosts, and this has {layout.nodes}"
        findings.warning("mindie.undocumented", message, "run smaller replicas, or put prefill and decode apart")
    listen = layout.service.listen
    if listen and listen != layout.leader.address and not daemons.is_side(layout):
        report = findings.warning if addresses.is_wildcard(listen) else findings.error
        message = f"listen is {listen}, but across hosts MindIE listens on the leader's address in the rank table"
        report("mindie.listen", message, "remove listen; ascend_address chooses the address")
    for slot in layout.slots:
        if tuple(layout.logical_ids(slot)) != slot.devices:
            message = (
                f"across hosts MindIE takes its devices from the rank table ({id_ranges(slot.devices)}), "
                f"while the container counts them as {id_ranges(layout.logical_ids(slot))}; this may fail"
            )
            on_host = findings.about(hosts=[slot.host.name])
            on_host.warning("mindie.device_numbering", message, "start from device 0, or set container.privileged")
