"""Judges each device of a host by itself: its fault codes, memory, links and optics.

All that is wrong with a device makes one finding, under the code of its worst problem.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, cast

from ...module_utils._facts import Npu
from ...module_utils._findings import Findings
from ...module_utils._npu.health import FLAP_HOURS
from ...module_utils._npu.messages import ChipHealth, HostHealth, NetworkedDevice, PortHealth
from .._inventory.addresses import as_address
from .._inventory.hosts import Host
from .._planner.device_faults import REBOOT, fault_of
from .._words import counted, id_ranges

# The vendor's driver warns at the first count of retired rows of memory, and asks for a repair at the second.
_MANY_RETIRED = 16
_TOO_MANY_RETIRED = 64
# A boot takes a link down once or twice. At the second count in a day, the vendor's scheduler gives a device up.
_SOME_FAILURES = 3
_TOO_MANY_FAILURES = 5
# The vendor's range of laser currents is that of short-reach modules, which have this wavelength.
_SHORT_REACH_NM = 850
# A module without a fibre shows a little more than 0.
_DARK_MW = 0.01


class Problem(NamedTuple):
    code: str
    is_error: bool
    # What follows "device 3", such as "has lost its link".
    words: str
    fix: str


class _Limits(NamedTuple):
    """The limits of one figure of an optical module. Limits that the module states replace the vendor's."""

    # The figure's name in hccn_tool, without the lane's number.
    name: str
    # How hccn_tool's names for the module's own limits begin.
    own_limits: str
    words: str
    unit: str
    lowest: float
    highest: float = float("inf")
    weak: float = float("-inf")


_OPTICS = (
    _Limits("Rx Power", "RxPower", "receives", "mW", lowest=0.1445, highest=2.3, weak=0.6),
    _Limits("Tx Power", "TxPower", "sends", "mW", lowest=0.2, highest=2.5),
    _Limits("temperature", "Temp", "is at", "C", lowest=float("-inf")),
    _Limits("Media SNR Lane", "", "has a signal-to-noise ratio from the fibre of", "dB", lowest=18, weak=20),
    _Limits("Host SNR Lane", "", "has a signal-to-noise ratio from the chip of", "dB", lowest=18, weak=20),
)
_LASER_MILLIAMPERES = (6, 10)


def problems_of(host: Host, health: HostHealth | None = None) -> dict[int, list[Problem]]:
    """By device id. Without `health`, only what the reading of the devices' network shows."""
    problems: dict[int, list[Problem]] = {}
    ports = ports_of(host.npu)
    for device in host.npu["devices"]:
        number, fault = device["id"], fault_of(device)
        found = [Problem("device.health", fault.is_serious, fault.description, fault.remedy)] if fault else []
        if number in ports:
            found += _network_problems(host, ports[number], list(ports.values()))
        if health:
            found += _chip_problems(health["chips"][str(number)])
        if health and number in ports:
            found += _port_problems(health["ports"][str(number)], is_down=ports[number]["link"] == "DOWN")
        problems[number] = found
    return problems


def ports_of(npu: Npu) -> dict[int, NetworkedDevice]:
    return {device["id"]: cast(NetworkedDevice, device) for device in npu["devices"] if "settings" in device}


def worst_first(problems: Sequence[Problem]) -> list[Problem]:
    return sorted(problems, key=lambda problem: not problem.is_error)


def report(host: Host, problems: Mapping[int, Sequence[Problem]], findings: Findings) -> None:
    """Devices with just the same problems share a finding. A device that is disabled gets no error."""
    alike = defaultdict(list)
    for number, found in problems.items():
        if found:
            alike[tuple(worst_first(found)), number in host.disabled].append(number)
    findings = findings.about(hosts=[host.name])
    for (found, is_disabled), numbers in alike.items():
        subject = f"device {numbers[0]}" if len(numbers) == 1 else f"each of the devices {id_ranges(numbers)}"
        message = f"{subject} {', and '.join(problem.words for problem in found)}"
        if is_disabled:
            findings.warning(found[0].code, f"{message}; it is disabled", found[0].fix)
        else:
            add = findings.error if found[0].is_error else findings.warning
            add(found[0].code, message, found[0].fix)


def _network_problems(host: Host, device: NetworkedDevice, all_ports: Sequence[NetworkedDevice]) -> Iterator[Problem]:
    """A super pod does not need these links, and nor does a host that has been neither cabled nor given addresses."""
    has_addresses = any(port["ip"] or port["ipv6"] for port in all_ports)
    is_cabled = any(port["link"] == "UP" for port in all_ports)
    live, saved = as_address(device["ip"]), as_address(device["settings"]["saved"]["address"])
    if device["link"] == "DOWN":
        is_needed = not host.in_super_pod and (has_addresses or is_cabled)
        fix = "check its cable, optics and switch port" + ("" if is_needed else ", unless the host needs no such link")
        yield Problem("fabric.link_down", is_needed, "has a link that is down", fix)
    if saved and live != saved:
        words = f"has the address {live or 'none'}, while /etc/hccn.conf says {saved}"
        fix = "put the right one in ascend_device_ips, and run network.yml"
        yield Problem("fabric.stale_address", not host.in_super_pod, words, fix)
    elif not live and not device["ipv6"]:
        fix = "to use it across hosts, add ascend_device_ips and ascend_device_netmask, and run network.yml"
        yield Problem("fabric.no_address", has_addresses and not host.in_super_pod, "has no address", fix)


def _chip_problems(chip: ChipHealth) -> Iterator[Problem]:
    counts = chip["memory_errors"] or {}
    recent, retired = counts.get("Error Count", 0), counts.get("Isolated Pages Count", 0)
    if retired >= _TOO_MANY_RETIRED:
        yield Problem("device.ecc", True, f"has retired {retired} pages after ECC errors", "have the card repaired")
    elif recent:
        words = f"has had {counted(recent, 'memory error')} that ECC could not correct"
        yield Problem("device.ecc", True, words, f"to retire the pages, {REBOOT}; if more come, have it repaired")
    elif retired >= _MANY_RETIRED:
        fix = f"it still works; plan a repair before there are {_TOO_MANY_RETIRED}"
        yield Problem("device.ecc", False, f"has retired {retired} pages after ECC errors", fix)
    if chip["is_hccs_well"] is False:
        words = "has a faulty HCCS link to the other chips"
        yield Problem("fabric.hccs", True, words, f"{REBOOT}; if it stays, have the vendor check the board")


def _port_problems(port: PortHealth, is_down: bool) -> Iterator[Problem]:
    failures = port["failures"] or 0
    if failures >= _SOME_FAILURES:
        words = f"has a flapping link, which went down {failures} times in {FLAP_HOURS} hours"
        fix = "unless somebody worked on it, clean and reseat its cable; then try another module and switch port"
        yield Problem("fabric.flapping", failures >= _TOO_MANY_FAILURES, words, fix)
    if port["new_bad_packets"]:
        words = f"counted {counted(port['new_bad_packets'], 'bad RoCE packet')} within a few seconds"
        fix = "clean and reseat its cable, and look at the error counters of its switch port"
        yield Problem("fabric.bad_packets", False, words, fix)
    optics = port["optics"] or {}
    received = [power for __, power in _lanes(optics, "Rx Power")]
    for problem in worst_first(list(_optics_problems(optics)))[:1]:
        if is_down and received and max(received) < _DARK_MW:
            problem = problem._replace(words="has an optical module that receives no light")
        # A link that is down has its own finding, and the optics only add its cause.
        yield problem._replace(is_error=problem.is_error and not is_down)


def _optics_problems(optics: Mapping[str, float]) -> Iterator[Problem]:
    def problem(is_error: bool, words: str) -> Problem:
        fix = "clean and reseat the fibre at both ends, and check the cooling; if that does not help, change the module"
        return Problem("fabric.optics", is_error, f"has an optical module that {words}", fix)

    for limits in _OPTICS:
        lowest = optics.get(f"{limits.own_limits} Low Thres") or limits.lowest
        highest = optics.get(f"{limits.own_limits} High Thres") or limits.highest
        for lane, value in _lanes(optics, limits.name):
            reading = f"{limits.words} {value:g} {limits.unit}{lane}"
            if value == 0 and limits.unit == "dB":  # A module that does not measure its noise shows 0.
                continue
            if not lowest <= value <= highest:
                limit = f"at least {lowest:g}" if value < lowest else f"at most {highest:g}"
                yield problem(True, f"{reading}, where it needs {limit}")
            elif value < limits.weak:
                yield problem(False, f"{reading}, which is weak: the vendor expects {limits.weak:g}")
    least, most = _LASER_MILLIAMPERES
    for lane, value in _lanes(optics, "Tx Bias") if optics.get("xsfp wave length") == _SHORT_REACH_NM else ():
        if not least <= value <= most:
            yield problem(False, f"drives its laser with {value:g} mA{lane}, where {least} to {most} are usual")


def _lanes(optics: Mapping[str, float], figure: str) -> Iterator[tuple[str, float]]:
    """Yields each value of a figure, after a phrase such as " on lane 2" if it has lanes."""
    for name, value in optics.items():
        if match := re.fullmatch(rf"{figure}(\d*)", name):
            lane = match.group(1)
            yield (f" on lane {lane}" if lane else ""), value
