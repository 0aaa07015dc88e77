"""Reads the network settings of the NPUs through hccn_tool and /etc/hccn.conf."""

from __future__ import annotations

import re
import time

from ._commands import run
from ._files import read_settings

_BUSY_RETRIES = 20


def device_network(tool: str, device_ids: list[int]) -> dict[int, dict[str, str | None]]:
    """Address and link of each device. The tool refuses concurrent calls, so they run one by one."""
    saved = read_settings("/etc/hccn.conf")
    return {device: _one_device(tool, device, saved) for device in device_ids}


def _one_device(tool: str, device: int, saved: dict[str, str]) -> dict[str, str | None]:
    answer = _query(tool, device, "-ip")
    address, netmask = _field(answer, "ipaddr"), _field(answer, "netmask")
    # The file says what the device gets at boot; it counts only where the tool gave no verdict.
    if address is None and "no ip was preset" not in answer:
        address, netmask = saved.get(f"address_{device}"), saved.get(f"netmask_{device}")
    return {
        "ip": address,
        "netmask": netmask,
        "ipv6": saved.get(f"IPv6address_{device}"),
        "link": _field(_query(tool, device, "-link"), "link status"),
    }


def _query(tool: str, device: int, subject: str) -> str:
    for _ in range(_BUSY_RETRIES):
        answer = run([tool, "-i", str(device), subject, "-g"], timeout=20).text
        if "is busy" not in answer:
            break
        time.sleep(0.25)
    return answer


def _field(text: str, name: str) -> str | None:
    match = re.search(rf"^{name}:[ \t]*(\S+)", text, re.MULTILINE)
    return match.group(1) if match else None
