"""The form of a rank table of version 2.0, which Ascend 950 uses. Little is published of HCCL's rules for it."""

from __future__ import annotations

import ipaddress
import re
from collections import Counter
from typing import Any

from .._findings import Findings

_FIX = "have the vendor's tools write the table again"
_IP_VERSIONS = {"IPV4": 4, "IPV6": 6}


def check(table: dict[str, Any], findings: Findings) -> None:
    ranks = _objects(table, "rank_list")
    if not ranks or not all(_objects(rank, "level_list") for rank in ranks):
        findings.error("rank_table.shape", "version 2.0 needs a rank_list, and each rank a level_list", _FIX)
        return
    if table.get("status", "completed") != "completed":
        findings.error("rank_table.status", f"status is {table['status']!r}", 'set "status": "completed"')
    if str(table.get("rank_count", len(ranks))) != str(len(ranks)):
        message = f"rank_count is {table['rank_count']!r}, but rank_list has {len(ranks)} entries"
        findings.error("rank_table.ranks", message, f"set it to {len(ranks)}")
    missing = sorted(set(map(str, range(len(ranks)))) - {str(rank.get("rank_id")) for rank in ranks}, key=int)
    if missing:
        findings.error("rank_table.ranks", f"these ranks are missing: {', '.join(missing)}", "number the ranks from 0")
    owners: dict[str, set[int]] = {}
    for number, rank in enumerate(ranks):
        for address in _check_rank(rank, f"rank {rank.get('rank_id', number)}", findings):
            owners.setdefault(address, set()).add(number)
    for address in (address for address, found in owners.items() if len(found) > 1):
        findings.warning("rank_table.duplicate_ip", f"several ranks have the address {address}", _FIX)


def _check_rank(rank: dict[str, Any], name: str, findings: Findings) -> list[str]:
    """Returns the rank's addresses, each with its network."""
    for key in (key for key in ("device_id", "local_id") if not str(rank.get(key)).isdecimal()):
        findings.error("rank_table.device_id", f"{name} has {key} {rank.get(key)!r}", "give a number from 0")
    layers, addresses = Counter(str(level.get("net_layer")) for level in rank["level_list"]), []
    if not all(layer.isdecimal() and count == 1 for layer, count in layers.items()):
        findings.error("rank_table.shape", f"each level of {name} needs a net_layer of its own", _FIX)
    for level in rank["level_list"]:
        if not level.get("net_instance_id"):
            findings.error("rank_table.shape", f"a level of {name} has no net_instance_id", _FIX)
        for entry in _objects(level, "rank_addr_list"):
            kind, address = str(entry.get("addr_type")).upper(), str(entry.get("addr"))
            if not _is_address(kind, address):
                findings.error(
                    "rank_table.address", f"{name} has {address!r}, which is no address of type {kind}", _FIX
                )
            addresses.append(f"{address} in {level.get('net_instance_id')}")
    return addresses


def _is_address(kind: str, address: str) -> bool:
    try:
        is_eid = kind == "EID" and bool(re.fullmatch(r"[0-9a-fA-F]{32}", address.replace(":", "")))
        return is_eid or ipaddress.ip_address(address).version == _IP_VERSIONS.get(kind)
    except ValueError:
        return False


def _objects(within: dict[str, Any], key: str) -> list[dict[str, Any]]:
    found = within.get(key)
    return found if isinstance(found, list) and all(isinstance(entry, dict) for entry in found) else []
