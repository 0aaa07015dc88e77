"""The stages of discover.yml and network.yml. Both begin by reading the hosts' devices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ...module_utils._facts import HostFacts
from ...module_utils._findings import Findings
from .._bringup.common import DeviceReadings
from .._bringup.inventory_file import write_inventory
from .._bringup.network import decide_network
from .._inventory.device_pool import DEVICE_POOL
from .._inventory.hosts import NO_FACTS
from .._inventory.snapshot import Inventory
from .._state.calls import Call, NoAnswer
from .stage import Answers, End, Stage, StageContext


def first_stage(job: str, inventory: Inventory, hosts: Sequence[str]) -> Stage:
    fleet = inventory.snapshot.hosts
    asked = [host for host in hosts if host in fleet]
    if job == "discover":
        return Discovering([_read(host, discovering=True) for host in asked])
    # An address of a pool is free only if no host has it, so the hosts outside --limit are read too.
    pooled = {host for host, variables in fleet.items() if variables.get(DEVICE_POOL)}
    neighbours = sorted(pooled.difference(asked)) if pooled.intersection(asked) else []
    calls = [*(_read(host, discovering=False) for host in asked), *(_read(h, discovering=True) for h in neighbours)]
    return CheckingNetwork(calls, frozenset(neighbours))


def _read(host: str, discovering: bool) -> Call:
    return Call(host, {"observe_devices": {"discovering": discovering}}, "read the devices")


@dataclass
class Discovering(Stage):
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        snapshot = context.read_inventory().snapshot
        connections = {host: context.connection_of(host) for host in snapshot.groups["all"]}
        found = write_inventory(snapshot, _readings(answers), connections, context.check_mode)
        context.publish({}, list(found.findings))
        context.results.update(changed=bool(found.diff), diff=found.diff)
        remark = "The inventory is not complete." if found.is_written else "Nothing was written."
        return End(found.report, found.findings.errors(), _unreachable(answers), remark=remark)


@dataclass
class CheckingNetwork(Stage):
    calls: Sequence[Call]
    neighbours: frozenset[str] = frozenset()

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        neighbours = _readings([answer for answer in answers if answer[0].host in self.neighbours]).seen
        answers = [answer for answer in answers if answer[0].host not in self.neighbours]
        readings = replace(_readings(answers), neighbours=neighbours)
        decision = decide_network(context.read_inventory().snapshot, readings)
        context.say(f"\n{decision.report}\n")
        calls = [Call(host, {"set_devices": devices}, "set what differs") for host, devices in decision.changes.items()]
        return SettingNetwork(decision.findings, _unreachable(answers), calls)


@dataclass
class SettingNetwork(Stage):
    findings: Findings
    unreachable: Sequence[str]
    calls: Sequence[Call]

    def advance(self, answers: Answers, context: StageContext) -> Stage:
        for host, silence in _silent(answers).items():
            message = f"the devices were not all set: {silence.reason}"
            self.findings.about(hosts=[host]).refuse("fabric.not_set", message, "mend that, and run again")
        context.publish({}, list(self.findings))
        remark = "Not everything was set." if self.calls else "Nothing was set."
        return End("", self.findings.errors(), [*self.unreachable, *_unreachable(answers)], remark=remark)


def _readings(answers: Answers) -> DeviceReadings:
    seen: dict[str, HostFacts] = {
        call.host: {**NO_FACTS, **reply["observe_devices"]}
        for call, reply in answers
        if not isinstance(reply, NoAnswer)
    }
    return DeviceReadings(seen, _silent(answers))


def _silent(answers: Answers) -> dict[str, NoAnswer]:
    return {call.host: reply for call, reply in answers if isinstance(reply, NoAnswer)}


def _unreachable(answers: Answers) -> list[str]:
    return [host for host, silence in _silent(answers).items() if silence.unreachable]
