"""Reads and sets the NPU network with hccn_tool. It exits 0 on most bad news, so everything is judged by its text."""

from __future__ import annotations

import re
import time
from typing import Callable

from .._facts import DeviceNetwork, Link, TlsSwitch
from .._host.commands import HostError, Output, find_program, run
from .._host.files import read_settings
from .messages import CurrentSettings, DeviceSettings

# How much of a tool's output a finding quotes.
QUOTED_CHARACTERS = 200
# Another program, such as an exporter, may be using the tool. These give it five seconds.
_BUSY_RETRIES = 20
_BUSY_PAUSE_SECONDS = 0.25
_NO_ADDRESS = "no ip was preset"
SAVED_FILE = "/etc/hccn.conf"
NO_NETDETECT = "0.0.0.0"
_PARSERS: dict[str, Callable[[str], DeviceSettings]] = {
    "-ip": lambda answer: {"address": _field(answer, "ipaddr"), "netmask": _field(answer, "netmask")},
    "-gateway": lambda answer: {"gateway": _field(answer, "default gateway")},
    "-netdetect": lambda answer: {"netdetect": _field(answer, "netdetect addr(?:ess)?")},
}


class Tool:
    """Runs hccn_tool. It refuses concurrent calls, so use one Tool at a time on a host."""

    def __init__(self, driver_prefix: str) -> None:
        self.program = find_program(f"{driver_prefix}/driver/tools/hccn_tool") or "hccn_tool"
        self._saved = read_settings(SAVED_FILE)

    def network(self, device: int, with_link: bool = True, trusts_file: bool = False) -> DeviceNetwork:
        """Reads a device's address and the state of its link. With `trusts_file`, a saved address is not asked for."""
        saved, unread = self._saved.get(f"address_{device}"), {}
        ip_answer = "" if trusts_file and saved else self.query(device, "-ip")
        address = saved if trusts_file and saved else _field(ip_answer, "ipaddr")
        if address is None and _NO_ADDRESS not in ip_answer:
            # The file says what the device gets at boot, which is the best that is known.
            address, unread["-ip"] = saved, ip_answer[:QUOTED_CHARACTERS]
        # The link's state shows the controller that a device without an address was really asked.
        link: Link = self.link(device) if with_link or address is None else {"link": None, "unread": {}}
        return {
            "ip": address,
            "saved_ip": saved,
            "netmask": _field(ip_answer, "netmask") or self._saved.get(f"netmask_{device}"),
            "ipv6": self._saved.get(f"IPv6address_{device}"),
            "link": link["link"],
            "unread": {**unread, **link["unread"]},
        }

    def link(self, device: int) -> Link:
        answer = self.query(device, "-link")
        link = _field(answer, "link status")
        is_known = link in ("UP", "DOWN")
        return {"link": link if is_known else None, "unread": {} if is_known else {"-link": answer[:QUOTED_CHARACTERS]}}

    def settings(self, device: int, tls: bool, read_only: bool) -> CurrentSettings:
        """Reads a device's live and saved settings. A saved setting stands in where an answer is not understood."""
        file = read_settings(SAVED_FILE)
        saved: DeviceSettings = {
            "address": file.get(f"address_{device}"),
            "netmask": file.get(f"netmask_{device}"),
            "gateway": file.get(f"gateway_{device}"),
            "netdetect": file.get(f"netdetect_{device}", NO_NETDETECT),
            "tls": {"0": False, "1": True}.get(file.get(f"tls_enable_{device}", "")),
        }
        live, unread = saved.copy(), {}
        for subject, parse in _PARSERS.items():
            answer = self.query(device, subject)
            found = parse(answer.replace(",", " "))
            if all(found.values()) or re.search(r"no \w+ was preset", answer):
                live.update(found)
            else:
                unread[subject] = answer[:QUOTED_CHARACTERS]
        live["netdetect"] = live["netdetect"] or NO_NETDETECT
        # The first query of the switch writes it to the file.
        if tls and not (read_only and saved["tls"] is None):
            switch = self.tls(device)
            if switch["switch"] is None:
                unread["-tls"] = switch["said"]
            else:
                live["tls"] = bool(switch["switch"])
        return {"live": live, "saved": saved, "ipv6": file.get(f"IPv6address_{device}"), "unread": unread}

    def change(self, device: int, subject: str, *operands: object) -> None:
        arguments = ["-i", str(device), subject, "-s", *map(str, operands)]
        output = self._call(arguments)
        if output.status != 0:
            raise HostError(f"`hccn_tool {' '.join(arguments)}` failed: {output.text[-300:]}")

    def tls(self, device: int) -> TlsSwitch:
        answer = self.query(device, "-tls")
        switch = re.search(r"tls switch\[(\d)\]", answer)
        return {"switch": int(switch.group(1)) if switch else None, "said": answer[:QUOTED_CHARACTERS]}

    def ping(self, device: int, address: str) -> tuple[bool | None, str]:
        """Returns whether the address answered (None if that is unclear), and the end of the tool's output."""
        answer = self.query(device, "-ping", "address", address, ipv6=":" in address)
        received = re.search(r"\d+ packets transmitted, (\d+) received", answer)
        failed = re.search(f"recv time out|Unreachable|{_NO_ADDRESS}", answer)
        said = answer[-QUOTED_CHARACTERS:]
        if received:
            return int(received.group(1)) > 0, said
        return (False if failed else None), said

    def roce_test(self, device: int, *arguments: str) -> str:
        return self._call(["-i", str(device), "-roce_test", *arguments]).text

    def query(self, device: int, subject: str, *operands: str, ipv6: bool = False) -> str:
        return self._call(["-i", str(device), subject, *(["-inet6"] if ipv6 else []), "-g", *operands]).text

    def _call(self, arguments: list[str]) -> Output:
        for __ in range(_BUSY_RETRIES):
            output = run([self.program, *arguments], timeout=30)
            if "is busy" not in output.text:
                break
            time.sleep(_BUSY_PAUSE_SECONDS)
        return output


def _field(text: str, name: str) -> str | None:
    match = re.search(rf"^\s*{name}:[ \t]*(\S+)", text, re.MULTILINE)
    return match.group(1) if match else None
