"""Reads and sets the NPU network with hccn_tool. It exits 0 on most bad news, so everything is judged by its text."""

from __future__ import annotations

import re
import time
from typing import Any

from .._host.commands import HostError, Output, find_program, run
from .._host.files import read_settings

_BUSY_RETRIES = 20
_NO_ADDRESS = "no ip was preset"
SAVED_FILE = "/etc/hccn.conf"
NO_NETDETECT = "0.0.0.0"


class Tool:
    """The tool refuses concurrent calls, so use one of these at a time on a host."""

    def __init__(self, driver_prefix: str) -> None:
        self.program = find_program(f"{driver_prefix}/driver/tools/hccn_tool") or "hccn_tool"
        self._saved = read_settings(SAVED_FILE)

    def network(self, device: int, with_link: bool = True) -> dict[str, Any]:
        """`unread` quotes each answer that could not be understood."""
        ip_answer = self._query(device, "-ip")
        address = _field(ip_answer, "ipaddr")
        saved, unread = self._saved.get(f"address_{device}"), {}
        if address is None and _NO_ADDRESS not in ip_answer:
            # The file says what the device gets at boot, which is the best that is known.
            address, unread["-ip"] = saved, ip_answer[:200]
        # The link tells a device that has no address from one that was not asked.
        link = self.link(device) if with_link or address is None else {"link": None, "unread": {}}
        return {
            "ip": address,
            "saved_ip": saved,
            "netmask": _field(ip_answer, "netmask") or self._saved.get(f"netmask_{device}"),
            "ipv6": self._saved.get(f"IPv6address_{device}"),
            "link": link["link"],
            "unread": {**unread, **link["unread"]},
        }

    def link(self, device: int) -> dict[str, Any]:
        answer = self._query(device, "-link")
        link = _field(answer, "link status")
        is_known = link in ("UP", "DOWN")
        return {"link": link if is_known else None, "unread": {} if is_known else {"-link": answer[:200]}}

    def settings(self, device: int, tls: bool, read_only: bool) -> dict[str, Any]:
        """What the device has (`live`), and what it gets at boot (`saved`), which stands in for what is `unread`."""
        file = read_settings(SAVED_FILE)
        saved: dict[str, Any] = {name: file.get(f"{name}_{device}") for name in ("address", "netmask", "gateway")}
        saved["netdetect"] = file.get(f"netdetect_{device}", NO_NETDETECT)
        saved["tls"] = {"0": False, "1": True}.get(file.get(f"tls_enable_{device}", ""))
        live, unread = dict(saved), {}
        for subject, labels in (
            ("-ip", {"address": "ipaddr", "netmask": "netmask"}),
            ("-gateway", {"gateway": "default gateway"}),
            ("-netdetect", {"netdetect": "netdetect addr(?:ess)?"}),
        ):
            answer = self._query(device, subject)
            found = {name: _field(answer.replace(",", " "), label) for name, label in labels.items()}
            if all(found.values()) or re.search(r"no \w+ was preset", answer):
                live.update(found)
            else:
                unread[subject] = answer[:200]
        live["netdetect"] = live["netdetect"] or NO_NETDETECT
        # The first query of the switch writes it to the file.
        if tls and not (read_only and saved["tls"] is None):
            switch = self.tls(device)
            if switch["switch"] is None:
                unread["-tls"] = switch["said"]
            else:
                live["tls"] = bool(switch["switch"])
        return {"live": live, "saved": saved, "ipv6": file.get(f"IPv6address_{device}"), "unread": unread}

    def change(self, device: int, subject: str, *operands: str) -> None:
        arguments = ["-i", str(device), subject, "-s", *operands]
        output = self._call(arguments)
        if output.status != 0:
            raise HostError(f"`hccn_tool {' '.join(arguments)}` failed: {output.text[-300:]}")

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
        return self._call(["-i", str(device), subject, *(["-inet6"] if ipv6 else []), "-g", *operands]).text

    def _call(self, arguments: list[str]) -> Output:
        for _ in range(_BUSY_RETRIES):
            output = run([self.program, *arguments], timeout=30)
            if "is busy" not in output.text:
                break
            time.sleep(0.25)
        return output


def _field(text: str, name: str) -> str | None:
    match = re.search(rf"^\s*{name}:[ \t]*(\S+)", text, re.MULTILINE)
    return match.group(1) if match else None
