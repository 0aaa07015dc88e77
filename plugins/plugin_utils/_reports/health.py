"""What health.yml found on each host, as a table and as a file."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

from ...module_utils._findings import Finding
from ...module_utils._npu.messages import HostHealth
from .._checks.device_health import Problem
from .._checks.fleet_health import ADVISED_SETTINGS
from .._inventory.hosts import Host
from .._printing import columns, report_of
from .._words import counted, id_ranges, listed

FORMAT = 1


@dataclass
class CheckedHost:
    host: Host
    health: HostHealth
    # All by device id. `unchecked` has, by what was not checked, the reason.
    problems: dict[int, list[Problem]]
    unchecked: dict[int, dict[str, str]]
    # In MB/s, from a load test.
    speeds: Mapping[int, float] = field(default_factory=dict)

    def states(self) -> dict[str, list[int]]:
        """The devices by their state. Only a device that has passed every check is healthy."""
        states: dict[str, list[int]] = {"healthy": [], "faulty": [], "doubtful": [], "not checked": []}
        for device, problems in self.problems.items():
            if problems:
                states["faulty" if any(problem.is_error for problem in problems) else "doubtful"].append(device)
            else:
                states["not checked" if self.unchecked[device] else "healthy"].append(device)
        return {state: devices for state, devices in states.items() if devices}


def console_text(checked: Sequence[CheckedHost], silent: Iterable[str], findings: Iterable[Finding]) -> str:
    """Hosts whose rows would be equal share a row, so that a large fleet's table shows what differs."""
    rows: dict[tuple[str, ...], list[str]] = {}
    for checked_host in checked:
        rows.setdefault(_cells(checked_host), []).append(checked_host.host.name)
    for name in silent:
        rows.setdefault(("-", "-", "-", "-", "not checked"), []).append(name)
    table: list[tuple[str, ...]] = [("HOSTS", "HARDWARE", "DRIVER", "FIRMWARE", "LINKS", "DEVICES")]
    table += [(listed(names, most=3), *cells) for cells, names in rows.items()]
    devices = sum(len(checked_host.problems) for checked_host in checked)
    summary = f"{counted(len(checked), 'host')} and {counted(devices, 'device')} read"
    return report_of([columns(table) if rows else [], _advice(checked)], findings, summary)


def health_file(findings: Iterable[Finding]) -> str:
    return json.dumps({"format": FORMAT, "findings": [finding.as_data() for finding in findings]}, indent=1) + "\n"


def _cells(checked: CheckedHost) -> tuple[str, ...]:
    devices = checked.host.npu["devices"]
    hardware = f"{len(devices)} x {listed(sorted({device['name'] for device in devices}))}"
    firmware = ",".join(sorted({chip["firmware"] or "?" for chip in checked.health["chips"].values()}))
    links = f"{sum(device['link'] == 'UP' for device in devices)} up" if checked.health["ports"] else "-"
    if unknown := sum("link" in unchecked for unchecked in checked.unchecked.values()):
        links += f", {unknown} not known"
    if checked.speeds:
        links += f", {len(checked.speeds)} measured at {median(checked.speeds.values()) / 1000:.1f} GB/s"
    states = ", ".join(f"{id_ranges(numbers)} {state}" for state, numbers in checked.states().items())
    return hardware, checked.host.driver_version or "?", firmware, links, states


def _advice(checked: Sequence[CheckedHost]) -> list[str]:
    """The advised settings gain a few percent at most, so a fleet that is set up alike gets no warning for them."""
    differing = Counter(
        (name, value)
        for checked_host in checked
        for name, value in checked_host.health["settings"].items()
        if ADVISED_SETTINGS.get(name, value) != value
    )
    lines = [
        f"  {name}: {ADVISED_SETTINGS[name]} (it is {value} on {counted(hosts, 'host')})"
        for (name, value), hosts in differing.items()
    ]
    return ["For speed, the vendor advises:", *lines] if lines else []
