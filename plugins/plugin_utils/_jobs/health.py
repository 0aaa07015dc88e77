"""The stages of health.yml: read each host, ping, and ping again from the devices that are still in doubt.

That is at most three calls a host. A load test travels with the last of them, when it is known which links work.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ...module_utils._findings import Findings
from ...module_utils._npu.messages import Bandwidth, HostHealth
from ...module_utils._requests import Request
from .._bringup.common import DeviceReadings, without_services
from .._checks import device_health, fleet_health, link_tests
from .._checks.host_checks import compare_with_inventory
from .._checks.link_tests import Network
from .._inventory.hosts import NO_FACTS, Host, resolve_host
from .._inventory.snapshot import Inventory, Snapshot
from .._reports.files import write_output
from .._reports.health import CheckedHost, console_text, health_file
from .._reports.page.page import rack_page
from .._state.calls import Call, NoAnswer
from .._words import id_ranges, listed, natural_order
from .stage import Answers, End, Stage, StageContext


def first_stage(inventory: Inventory, hosts: Sequence[str]) -> Stage:
    return ReadingHealth([health_call(host) for host in hosts if host in inventory.snapshot.hosts])


def health_call(host: str) -> Call:
    return Call(host, {"health": None}, "read the health")


@dataclass
class HealthReadings:
    """What the hosts have said so far. All but `networks` are by host."""

    health: dict[str, HostHealth] = field(default_factory=dict)
    silent: dict[str, NoAnswer] = field(default_factory=dict)
    # A network for each kind of hardware.
    networks: list[Network] = field(default_factory=list)
    bandwidths: dict[str, list[Bandwidth]] = field(default_factory=dict)

    def add(self, answers: Answers) -> None:
        for call, reply in answers:
            if isinstance(reply, NoAnswer):
                self.silent[call.host] = reply
                continue
            if "health" in reply:
                self.health[call.host] = reply["health"]
            if "ping" in reply:
                network = next(network for network in self.networks if call.host in network.ports)
                network.add(call.host, reply["ping"])
            if "load_test" in reply:
                self.bandwidths[call.host] = reply["load_test"]
        for network in self.networks:
            for host in self.silent.keys() & network.ports.keys():
                network.forget(host)

    def hosts(self, snapshot: Snapshot, findings: Findings) -> list[Host]:
        return [
            resolve_host(name, snapshot.hosts[name], findings, {**NO_FACTS, **self.health[name]["seen"]})
            for name in sorted(self.health, key=natural_order)
        ]


@dataclass
class ReadingHealth(Stage):
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        readings = HealthReadings()
        readings.add(answers)
        hosts = readings.hosts(context.read_inventory().snapshot, Findings())
        readings.networks = [Network.of(group) for group in fleet_health.by_hardware(hosts)]
        orders = (order for network in readings.networks for order in network.first_round().items())
        return Pinging(readings, [Call(host, {"ping": pings}, "ping") for host, pings in orders])


@dataclass
class Pinging(Stage):
    readings: HealthReadings
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        self.readings.add(answers)
        requests: dict[str, Request] = defaultdict(Request)
        tests_load = context.read_inventory().settings.load_test and not context.check_mode
        for network in self.readings.networks:
            for host, pings in network.second_round().items():
                requests[host]["ping"] = pings
            if tests_load:
                for host, test in network.load_tests().items():
                    requests[host]["load_test"] = test
        return Judging(self.readings, [Call(host, request, "test the links") for host, request in requests.items()])


@dataclass
class Judging(Stage):
    readings: HealthReadings
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        readings, inventory = self.readings, without_services(context.read_inventory().snapshot)
        readings.add(answers)
        findings, settings = inventory.findings, inventory.settings
        DeviceReadings({}, readings.silent).report_silent(inventory.snapshot, "it was not checked", findings)
        if not readings.health and not readings.silent and not findings.errors():
            findings.refuse("inventory.no_hosts", "no host of the group ascend was read", "check --limit and the hosts")
        checked = judge(readings, inventory.snapshot, findings, settings.load_test and not context.check_mode)
        context.publish({}, list(findings))
        unread = {host: silence for host, silence in readings.silent.items() if host not in readings.health}
        problems = []
        if settings.health_file:
            problems.append(write_output("ascend_health_file", settings.health_file, health_file(findings)))
        if settings.report_file:
            problems.append(
                write_output("ascend_report_file", settings.report_file, rack_page(checked, unread, findings))
            )
        return End(
            console_text(checked, unread, findings),
            findings.errors(),
            [host for host, silence in readings.silent.items() if silence.unreachable],
            problem=listed(filter(None, problems)),
        )


def judge(
    readings: HealthReadings, snapshot: Snapshot, findings: Findings, tested_load: bool = False
) -> list[CheckedHost]:
    hosts = readings.hosts(snapshot, findings)
    checked = {host.name: _check_alone(host, readings, len(hosts) > 1, tested_load) for host in hosts}
    for network in readings.networks:
        network.report(findings)
        for port, problem in network.problems():
            checked[port.host].problems[port.device].append(problem)
        for port, reason in network.untested().items():
            checked[port.host].unchecked[port.device]["pings"] = reason
    for group in fleet_health.by_hardware(hosts):
        health = {host.name: readings.health[host.name] for host in group}
        speeds = {host.name: checked[host.name].speeds for host in group}
        for name, device, problem in (*link_tests.slow_links(health, speeds), *fleet_health.narrow_pcie_links(health)):
            checked[name].problems[device].append(problem)
        fleet_health.compare(group, health, findings)
    for host in hosts:
        problems = checked[host.name].problems
        # A device with a problem of its own is not also named for an address that differs from the inventory.
        stated = {device: ip for device, ip in host.device_ips.items() if not problems.get(device)}
        compare_with_inventory(replace(host, device_ips=stated), host.facts, findings)
        device_health.report(host, problems, findings)
        _report_unchecked(checked[host.name], findings.about(hosts=[host.name]))
    return list(checked.values())


def _check_alone(host: Host, readings: HealthReadings, has_peers: bool, tested_load: bool) -> CheckedHost:
    health, bandwidths = readings.health[host.name], readings.bandwidths.get(host.name, [])
    problems, speeds = device_health.problems_of(host, health), link_tests.link_speeds(bandwidths)
    unchecked = {int(device): dict(chip["unread"]) for device, chip in health["chips"].items()}
    for number, port in device_health.ports_of(host.npu).items():
        unchecked[number].update(health["ports"][str(number)]["unread"])
        for query, said in {**port["unread"], **port["settings"]["unread"]}.items():
            unchecked[number][query.lstrip("-")] = f"`hccn_tool -i {number} {query} -g` said {said!r}"
        if has_peers and port["settings"]["saved"]["tls"] is None and port["ip"]:
            unchecked[number]["TLS switch"] = (
                "it is not in /etc/hccn.conf, and `hccn_tool -tls -g` would write it there"
            )
        if tested_load and number not in speeds and not port["holder"] and not problems[number]:
            tests = (test for test in bandwidths if test["sender"] == number)
            failures = (f"`hccn_tool -roce_test` said {test['said']!r}" for test in tests)
            unchecked[number]["bandwidth"] = next(failures, "it has no idle partner on this host")
    if host.family.fabric_files:
        for reasons in unchecked.values():
            reasons["links"] = f"nothing is published on how to read the fabric of Ascend {host.hardware}"
    return CheckedHost(host, health, problems, unchecked, speeds)


def _report_unchecked(checked: CheckedHost, findings: Findings) -> None:
    """Checks that are missing for the same devices share a finding, which gives the first reason."""
    devices_by_check, checks_by_devices = defaultdict(list), defaultdict(list)
    for device, unchecked in checked.unchecked.items():
        if any(problem.is_error for problem in checked.problems[device]):
            continue
        for check in unchecked:
            devices_by_check[check].append(device)
    for check, devices in devices_by_check.items():
        checks_by_devices[tuple(devices)].append(check)
    for numbers, checks in checks_by_devices.items():
        reason = checked.unchecked[numbers[0]][checks[0]]
        message = f"not checked: the {listed(checks)} of device {id_ranges(numbers)}; {reason}"
        findings.warning("host.unread_output", message, "check this by hand")
