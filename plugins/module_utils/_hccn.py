"""Asks hccn_tool about the NPU network. It exits 0 on most bad news, so everything is judged by its text."""

from __future__ import annotations

import re
import time
from typing import Any

from ._commands import find_program, run
from ._files import read_settings

_BUSY_RETRIES = 20
_NO_ADDRESS = "no ip was preset"


class Tool:
    """The tool refuses concurrent calls, so use one of these at a time on a host."""

    def __init__(self, driver_prefix: str) -> None:
        self._program = find_program(f"{driver_prefix}/driver/tools/hccn_tool") or "hccn_tool"
        self._saved = read_settings("/etc/hccn.conf")

    def network(self, device: int) -> dict[str, Any]:
        """`unread` quotes each answer that could not be understood."""
        ip_answer, link_answer = self._query(device, "-ip"), self._query(device, "-link")
        address, link = _field(ip_answer, "ipaddr"), _field(link_answer, "link status")
        saved, unread = self._saved.get(f"address_{device}"), {}
        if address is None and _NO_ADDRESS not in ip_answer:
            # The file says what the device gets at boot, which is the best that is known.
            address, unread["-ip"] = saved, ip_answer[:200]
        if link not in ("UP", "DOWN"):
            link, unread["-link"] = None, link_answer[:200]
        return {
            "ip": address,
            "saved_ip": saved,
            "netmask": _field(ip_answer, "netmask") or self._saved.get(f"netmask_{device}"),
            "ipv6": self._saved.get(f"IPv6address_{device}"),
            "link": link,
            "unread": unread,
        }

    def tls(self, device: int) -> dict[str, Any]:
        answer = self._query(device, "-tls")
        switch = re.search(r"tls switch\[(\d)\]", answer)
        return {"switch": int(switch.group(1)) if switch else None, "said": answer[:200]}

    def ping(self, device: int, address: str) -> dict[str, Any]:
        """`reached` is None if the answer could not be understood."""
        answer = self._query(device, "-ping", "address", address, ipv6=":" in address)
        received = re.search(r"\d+ packets transmitted, (\d+) received", answer)
        failed = re.search(f"recv time out|Unreachable|{_NO_ADDRESS}", answer)
        return {"reached": int(received.group(1)) > 0 if received else False if failed else None, "said": answer[-200:]}

    def _query(self, device: int, subject: str, *operands: str, ipv6: bool = False) -> str:
        argv = [self._program, "-i", str(device), subject, *(["-inet6"] if ipv6 else []), "-g", *operands]
        for _ in range(_BUSY_RETRIES):
            answer = run(argv, timeout=30).text
            if "is busy" not in answer:
                break
            time.sleep(0.25)
        return answer


def _field(text: str, name: str) -> str | None:
    match = re.search(rf"^\s*{name}:[ \t]*(\S+)", text, re.MULTILINE)
    return match.group(1) if match else None
