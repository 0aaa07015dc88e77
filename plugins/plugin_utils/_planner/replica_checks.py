"""Whether the hosts of one replica go together."""

from __future__ import annotations

from ...module_utils._findings import Findings
from .._inventory import addresses
from .._words import listed
from .layout import Layout


def check(layout: Layout, findings: Findings) -> None:
    hosts = [slot.host for slot in layout.slots]
    families = sorted({host.hardware for host in hosts})
    if len(families) > 1:
        findings.error("replica.mixed_hardware", f"one replica spans {listed(families)}", "group like hosts together")
    if "310p" in families:
        findings.error("replica.310p", "310P cards cannot work across hosts", "run one replica on each host")
    for key in ("image", "model"):
        given = sorted({getattr(layout.service.on(host.name), key) for host in hosts})
        if len(given) > 1:
            message = f"host_overrides gives one replica more than one {key}: {listed(given)}"
            findings.refuse("replica.mixed_overrides", message, "override it for all hosts of the replica")
    known = [host.address for host in hosts if host.has_address]
    if len(set(known)) < len(known) or any(map(addresses.is_loopback, known)) or len({":" in a for a in known}) > 1:
        message = f"the hosts of one replica cannot reach each other on {listed(known)}"
        findings.error("host.address", message, "give each its own ascend_address, all IPv4 or all IPv6, not loopback")
