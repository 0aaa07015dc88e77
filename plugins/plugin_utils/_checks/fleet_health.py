"""Compares hosts of the same hardware with each other. What differs from most of them is named."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import median_high
from typing import TypeVar

from ...module_utils._findings import Findings
from ...module_utils._npu.messages import HostHealth
from .._inventory.hosts import Host
from .._inventory.values import version_at_start
from .._planner.device_faults import REBOOT
from .._words import counted, id_ranges, listed
from .device_health import Problem, ports_of

T = TypeVar("T")

# What the tuning guides of vllm-ascend and MindIE advise. irqbalance undoes a part of vllm-ascend's CPU binding.
ADVISED_SETTINGS = {
    "the CPU governor": "performance",
    "transparent huge pages": "always",
    "vm.swappiness": "0",
    "kernel.numa_balancing": "0",
    "kernel.sched_migration_cost_ns": "50000",
    "irqbalance": "off",
}
# Servers are sold with these numbers of devices. Any other number suggests a lost card.
_USUAL_DEVICE_COUNTS = (1, 2, 4, 8, 16)


def by_hardware(hosts: Iterable[Host]) -> list[list[Host]]:
    groups = defaultdict(list)
    for host in hosts:
        groups[host.hardware].append(host)
    return list(groups.values())


def compare(hosts: Sequence[Host], health: Mapping[str, HostHealth], findings: Findings) -> None:
    """The hosts have the same hardware."""
    _compare_devices(hosts, findings)
    _compare_drivers(hosts, findings)
    _compare_firmware(hosts, health, findings)
    compare_tls_switches(hosts, findings)
    _compare_settings({host.name: health[host.name]["settings"] for host in hosts}, findings)


def compare_tls_switches(hosts: Sequence[Host], findings: Findings) -> None:
    switches = {
        (host.name, number): switch
        for host in hosts
        for number, port in ports_of(host.npu).items()
        if (switch := port["settings"]["live"]["tls"]) is not None and number not in host.disabled
    }
    # On a tie, off counts as usual, since MindIE advises that.
    usual = _most_common(sorted(switches.values()))
    for host in hosts:
        if odd := [number for number in host.devices if switches.get((host.name, number), usual) != usual]:
            message = f"the TLS switch of device {id_ranges(odd)} is {'off' if usual else 'on'}, unlike the others'"
            fix = f"set `ascend_device_tls: {'true' if usual else 'false'}` for the host, and run network.yml"
            findings.about(hosts=[host.name]).error("fabric.tls", message, fix)


def narrow_pcie_links(health: Mapping[str, HostHealth]) -> Iterator[tuple[str, int, Problem]]:
    """A server may give all its cards fewer lanes than they can use, so a card is compared with cards like it."""
    links = {
        (host, int(device)): chip["pcie"]
        for host, own in health.items()
        for device, chip in own["chips"].items()
        if chip["pcie"]
    }
    lanes_by_most = defaultdict(list)
    for link in links.values():
        lanes_by_most[link["most_lanes"]].append(link["lanes"])
    usual_by_most = {most: median_high(lanes) for most, lanes in lanes_by_most.items()}
    fix = "it loads weights more slowly; unless its slot is narrower than the others, have the card reseated"
    for (host, device), link in links.items():
        usual = usual_by_most[link["most_lanes"]]
        if link["lanes"] < usual:
            words = f"has a PCIe link of x{link['lanes']}, where the others have x{usual}"
            yield host, device, Problem("device.pcie", False, words, fix)


def _most_common(values: Iterable[T]) -> T | None:
    """On a tie, the first."""
    return next((value for value, __ in Counter(values).most_common(1)), None)


def _usual_version(versions: Iterable[str]) -> str | None:
    """On a tie, the newest."""
    return _most_common(sorted(versions, key=lambda version: (version_at_start(version) or (), version), reverse=True))


def _compare_devices(hosts: Sequence[Host], findings: Findings) -> None:
    """A card that has dropped off the bus is simply not listed. Where the devices are stated, host.mismatch says so."""
    usual = _most_common(sorted((host.devices for host in hosts), key=len, reverse=True)) or ()
    for host in (host for host in hosts if "ascend_devices" not in host.stated):
        has_usual_count = len(host.devices) in _USUAL_DEVICE_COUNTS
        has_gaps = not has_usual_count and host.family.has_hccs
        missing = {*usual, *(range(host.family.devices) if has_gaps else ())} - set(host.devices)
        if missing and (len(host.devices) < len(usual) or has_gaps):
            message = f"npu-smi does not list device {id_ranges(missing)}, which such a host should have"
            fix = f"look for it with `lspci -d 19e5:`, and {REBOOT}; if the host never had it, state ascend_devices"
            about = findings.about(hosts=[host.name])
            report = about.error if has_gaps else about.warning
            report("device.missing", message, fix)


def _compare_drivers(hosts: Sequence[Host], findings: Findings) -> None:
    usual = _usual_version(host.driver_version for host in hosts if host.driver_version)
    others = counted(sum(host.driver_version == usual for host in hosts), "other host")
    for host in (host for host in hosts if host.driver_version not in (None, usual)):
        message = f"the driver is {host.driver_version}, and on {others} {usual}"
        fix = "a replica cannot span hosts that differ; bring them to one version with driver.yml"
        findings.about(hosts=[host.name]).warning("driver.differs", message, fix)


def _compare_firmware(hosts: Sequence[Host], health: Mapping[str, HostHealth], findings: Findings) -> None:
    all_chips = (chip for host in hosts for chip in health[host.name]["chips"].values())
    usual = _usual_version(chip["firmware"] for chip in all_chips if chip["firmware"])
    for host in hosts:
        about, chips = findings.about(hosts=[host.name]), health[host.name]["chips"]
        fix = "install the firmware that belongs to the driver, with driver.yml"
        odd = {int(number): chip["firmware"] for number, chip in chips.items() if chip["firmware"] not in (None, usual)}
        unsuited = [int(number) for number, chip in chips.items() if chip["compatibility"] == "NOK"]
        if odd:
            message = f"the firmware of device {id_ranges(odd)} is {listed(dict.fromkeys(odd.values()))}"
            about.warning("driver.firmware", f"{message}, and that of most others {usual}", fix)
        elif unsuited:
            message = f"npu-smi says that the firmware of device {id_ranges(unsuited)} does not suit the driver"
            about.warning("driver.firmware", message, fix)
        running = {chip["running_driver"].lower() for chip in chips.values() if chip["running_driver"]}
        if host.driver_version and running - {host.driver_version.lower()}:
            message = f"the driver {host.driver_version} is installed, but {listed(sorted(running))} runs"
            about.warning("driver.not_loaded", message, REBOOT)


def _compare_settings(settings: Mapping[str, Mapping[str, str]], findings: Findings) -> None:
    for name in dict.fromkeys(name for own in settings.values() for name in own):
        values = {host: own[name] for host, own in settings.items() if name in own}
        advised = ADVISED_SETTINGS.get(name)
        # On a tie, the advised value counts as usual.
        usual = _most_common(sorted(values.values(), key=lambda value: value != advised))
        others = counted(list(values.values()).count(usual or ""), "other host")
        fix = "make them alike, since a replica is as slow as its slowest host"
        fix += f"; the vendor advises {advised}" if advised else ""
        for host, value in values.items():
            if value != usual:
                message = f"{name} is {value}, and on {others} {usual}"
                findings.about(hosts=[host]).warning("host.settings", message, fix)
