"""Moves the floating address off a host without breaking the connections that are open through it.

1. Each other gateway host gets ready to forward to the leaving host all packets of connections that began elsewhere.
2. The leaving host keeps the address on its loopback, where no neighbour sees it, and stops its keepalived.
   Another host takes the address, and with it the new connections.
3. The leaving host waits until its connections have ended. Then all hosts undo these changes.

The kernel ends each change after its time, so a run that is killed leaves nothing in force.
"""

from __future__ import annotations

import ipaddress
import time
from typing import Collection

from .._host import sockets
from .._host.commands import HostError, run
from .messages import Handover

# How much longer than the drain the changes last, for the time between the controller's calls.
_SPARE_SECONDS = 300
# New connections that a host can take while it forwards. Memory is used only for those that come.
_MOST_CONNECTIONS = 1 << 22
_POLL_SECONDS = 0.5


def forward(handover: Handover) -> None:
    """Step 1. A host that has the address already must not send its own connections away."""
    address = ipaddress.ip_address(handover["address"])
    if is_held(str(address)):
        return
    family = _family(str(address))
    _load_table(
        family,
        handover,
        f"""
        set begun_here {{ type ipv{address.version}_addr . inet_service; flags dynamic; size {_MOST_CONNECTIONS}; }}
        chain sort {{
            tcp flags & (syn | ack) == syn add @begun_here {{ {family} saddr . tcp sport }} accept
            {family} saddr . tcp sport @begun_here accept
            dup to {ipaddress.ip_address(handover["holder"])} drop
        }}
        # Before connection tracking, to which half of a connection would be invalid.
        chain prerouting {{
            type filter hook prerouting priority -350;
            {family} daddr @moving meta l4proto tcp jump sort
        }}""",
    )


def keep_hidden(handover: Handover) -> None:
    """Step 2. Linux answers ARP for the addresses of its loopback too. For IPv6 it does not."""
    address, lifetime = ipaddress.ip_address(handover["address"]), str(_lifetime(handover))
    undo(str(address))
    if address.version == 4:
        _load_table(
            "arp",
            handover,
            f"""
            chain output {{
                type filter hook output priority 0;
                arp saddr ip @moving arp operation reply drop
                arp saddr ip @moving arp saddr ip set {ipaddress.ip_address(handover["holder"])}
            }}""",
        )
    lifetimes = ("valid_lft", lifetime, "preferred_lft", lifetime)
    added = run(["ip", "addr", "add", f"{address}/{address.max_prefixlen}", "dev", "lo", *lifetimes])
    if added.status:
        undo(str(address))
        raise HostError(f"the loopback does not take the address: {added.text}")


def await_connections(handover: Handover, ports: Collection[int]) -> None:
    """Step 3, for the gateways on these ports."""
    deadline = time.monotonic() + handover["drain_seconds"]
    while time.monotonic() < deadline and not sockets.ports_in_use_at(handover["address"]).isdisjoint(ports):
        time.sleep(_POLL_SECONDS)


def undo(address: str) -> None:
    """On any of the hosts. The commands fail where there is nothing to undo."""
    run(["ip", "addr", "del", str(ipaddress.ip_interface(address)), "dev", "lo"])
    for family in (_family(address), "arp"):
        run(["nft", "delete", "table", family, _table_name(address)])


def is_held(address: str) -> bool:
    """Whether the neighbours find the address at this host."""
    return sockets.interfaces_by_address().get(address, "lo") != "lo"


def _load_table(family: str, handover: Handover, rules: str) -> None:
    """The set `moving` has the address until the time is over."""
    address = ipaddress.ip_address(handover["address"])
    table = f"table {family} {_table_name(str(address))}"
    element = f"{address} timeout {_lifetime(handover)}s"
    moving = f"set moving {{ type ipv{address.version}_addr; flags timeout; elements = {{ {element} }}; }}"
    loaded = run(["nft", f"{table}\ndelete {table}\n{table} {{\n{moving}{rules}\n}}"])
    if loaded.status:
        raise HostError(loaded.text)


def _lifetime(handover: Handover) -> int:
    return int(handover["drain_seconds"]) + _SPARE_SECONDS


def _family(address: str) -> str:
    return "ip6" if ":" in address else "ip"


def _table_name(address: str) -> str:
    return f"npufleet_ascend_moving_{int(ipaddress.ip_address(address)):x}"
