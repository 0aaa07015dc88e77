"""Reads a host's variables, and fills in what they leave out from its facts or from defaults."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, cast

from ...module_utils._containers.runtime import RUNTIMES
from ...module_utils._facts import HostFacts, Npu
from ...module_utils._findings import Findings
from ...module_utils._npu import device_settings
from ...module_utils._npu.driver import STANDARD_PREFIX
from ...module_utils._npu.hardware import CHOICES, FAMILIES, Family, family_of, memory_gib
from .._words import counted, device_set, id_ranges, shown
from . import addresses, values
from .fields import Fields, read_fields
from .values import Variables

INTERFACE_PLACEHOLDER = "<interface>"

_NO_NPU = Npu(hardware=None, driver_version=None, super_pod_id=None, devices=[])
NO_FACTS = HostFacts(
    npu=None,
    npu_error=None,
    npu_smi_ran=False,
    addresses={},
    main_address=None,
    listening_ports=[],
    driver_prefix=STANDARD_PREFIX,
    missing_paths=[],
    missing_driver_paths=[],
    fabric_version="",
    runtime="docker",
    images={},
    builds={},
    models={},
    copies={},
    adapters={},
    inspection=None,
)


def _hardware(value: Any) -> str:
    family = family_of(values.tidy(values.label(value)))
    if family is None:
        fix = f"use one of {CHOICES}, or a name such as 910B3; 910A, a bare 910B and 310 are not supported"
        raise values.BadValue(f"is {shown(value)}", fix, "host.hardware")
    return family


def _super_device_ids(value: Any) -> list[str]:
    return [str(values.integer(0, 2**32 - 1)(item)) for item in values.items(value)]


def _netmask(value: Any) -> str:
    result = device_settings.as_netmask(values.tidy(values.label(value)))
    if result is None:
        raise values.BadValue(f"holds {shown(value)}", "give a mask such as 255.255.255.0, or its length, such as 24")
    return result


def _one_or_each(parser: values.Parser) -> values.Parser:
    """Returns a parser for one value for all devices, or for one value each: as a list, or by device id."""

    def parse(value: Any) -> Any:
        if isinstance(value, dict):
            return {values.integer(0, values.HIGHEST_DEVICE_ID)(key): parser(entry) for key, entry in value.items()}
        each = [parser(item) for item in values.items(value)]
        return each[0] if len(each) == 1 else each

    return parse


VARIABLES: dict[str, values.Parser] = {
    "ascend_hardware": _hardware,
    "ascend_devices": values.device_ids,
    "ascend_device_ips": addresses.device_addresses,
    "ascend_device_pool": addresses.subnet,
    "ascend_device_netmask": _one_or_each(_netmask),
    "ascend_device_gateway": _one_or_each(addresses.host_address),
    "ascend_device_netdetect": _one_or_each(addresses.address),
    "ascend_device_tls": _one_or_each(values.boolean),
    "ascend_memory_gib": values.positive_number(1024),
    "ascend_address": addresses.host_address,
    "ascend_interface": values.matching(r"[\w.@:-]{1,15}", "the name of one network interface"),
    "ascend_super_pod_id": values.label,
    "ascend_super_device_ids": _super_device_ids,
    "ascend_container_runtime": values.choice(RUNTIMES),
    "ascend_maintenance": values.boolean,
    "ascend_devices_disabled": lambda value: values.device_ids(value) if value != [] else (),
}
# The host variable for each network setting of a device.
NETWORK_VARIABLES = {
    "address": "ascend_device_ips",
    "netmask": "ascend_device_netmask",
    "gateway": "ascend_device_gateway",
    "netdetect": "ascend_device_netdetect",
    "tls": "ascend_device_tls",
}


@dataclass(frozen=True)
class Host:
    name: str
    hardware: str
    devices: tuple[int, ...]
    device_ips: Mapping[int, str]
    memory_gib: float
    address: str
    interface: str
    in_super_pod: bool
    super_pod_id: str | None
    super_device_ids: Mapping[int, str]
    runtime: str
    maintenance: bool
    disabled: frozenset[int]
    # The host's variables as the inventory gives them.
    stated: Fields
    # The host's facts. None if it was not asked or did not answer.
    seen: HostFacts | None
    # The entries of `device_ips` that the host does not have yet, and would get from ascend_device_pool.
    from_pool: Mapping[int, str] = field(default_factory=dict)

    @property
    def facts(self) -> HostFacts:
        """The same as `seen`, but with empty facts in place of None."""
        return self.seen or NO_FACTS

    @property
    def npu(self) -> Npu:
        return self.facts["npu"] or _NO_NPU

    @property
    def family(self) -> Family:
        return FAMILIES[self.hardware]

    @property
    def has_address(self) -> bool:
        return not self.address.startswith("<")

    @property
    def driver_version(self) -> str | None:
        return self.npu["driver_version"]

    @property
    def present_devices(self) -> tuple[int, ...]:
        """The devices, without the disabled devices that have vanished from the host."""
        vanished = self.disabled - {device["id"] for device in self.npu["devices"]} if self.facts["npu"] else ()
        return tuple(device for device in self.devices if device not in vanished)

    def out_of_service(self, devices: Sequence[int]) -> bool:
        return self.maintenance or not self.disabled.isdisjoint(devices)


def read_variables(variables: Variables, findings: Findings) -> Fields:
    """Parses a host's variables. Empty text counts as left out, since a blank AWX survey answer gives that."""
    ours = {key: value for key, value in variables.items() if key in VARIABLES and value != ""}
    return read_fields(ours, VARIABLES, findings)


def resolve_host(
    name: str,
    variables: Variables,
    findings: Findings,
    seen: HostFacts | None = None,
    similar: Npu | None = None,
) -> Host:
    """Builds a host from its variables and facts. Without facts, it is assumed to have the NPUs of `similar`."""
    findings = findings.about(hosts=[name])
    stated = read_variables(variables, findings)
    # The filters and the playbooks that set up hosts gather only some of the facts.
    facts: HostFacts = {**NO_FACTS, **(seen or NO_FACTS)}
    npu: Npu = {**_NO_NPU, **(facts["npu"] or _NO_NPU)}
    found = {device["id"]: device for device in npu["devices"]}
    likely_npu = npu if facts["npu"] or not similar else similar
    hardware = stated.get("ascend_hardware") or likely_npu["hardware"] or "a2"
    # A disabled device that has vanished keeps its place, or the replicas after it would move.
    known = tuple(sorted({*found, *stated.get("ascend_devices_disabled", ())})) if found else ()
    devices = stated.get("ascend_devices") or known or _assumed_devices(stated, hardware, similar)
    _check_device_ids(stated, devices, hardware, findings)
    address = _address(name, stated, variables.get("ansible_host"), facts)
    in_super_pod = "ascend_super_pod_id" in stated or "ascend_super_device_ids" in stated
    if in_super_pod and hardware != "a3" and "ascend_hardware" not in stated.bad:
        fix = "set ascend_hardware: a3, or remove the super pod ids"
        findings.error("host.super_pod", f"super pod ids are stated, but the hardware is {hardware}", fix)
    reported_gib = min((device["memory_total_mb"] for device in found.values()), default=0) / 1024
    usual_gib = memory_gib(FAMILIES[hardware], str(variables.get("ascend_hardware")))
    reported_ips = {number: addresses.as_address(device["ip"] or device["ipv6"]) for number, device in found.items()}
    return Host(
        name=name,
        hardware=hardware,
        devices=devices,
        device_ips={
            **{number: ip for number, ip in reported_ips.items() if ip},
            **_by_device(stated, "ascend_device_ips", devices, findings),
        },
        memory_gib=reported_gib or stated.get("ascend_memory_gib", usual_gib),
        address=address,
        interface=stated.get("ascend_interface") or facts["addresses"].get(address, INTERFACE_PLACEHOLDER),
        in_super_pod=in_super_pod,
        super_pod_id=stated.get("ascend_super_pod_id", npu["super_pod_id"]),
        super_device_ids={
            **{number: device["super_device_id"] for number, device in found.items() if device["super_device_id"]},
            **_by_device(stated, "ascend_super_device_ids", devices, findings),
        },
        runtime=stated.get("ascend_container_runtime") or facts["runtime"],
        maintenance=stated.get("ascend_maintenance", False),
        disabled=frozenset(stated.get("ascend_devices_disabled", ())),
        stated=stated,
        seen=facts if seen else None,
    )


class StatedNetwork(TypedDict, total=False):
    address: str
    netmask: str
    gateway: str
    netdetect: str
    tls: bool


def stated_network(host: Host, findings: Findings) -> dict[int, StatedNetwork]:
    """Returns, by device id, the network settings that the inventory gives."""
    given = {key: _by_device(host.stated, name, host.devices, findings) for key, name in NETWORK_VARIABLES.items()}
    # By default a device probes its gateway.
    given["netdetect"] = {**given["gateway"], **given["netdetect"]}
    return {
        device: cast(StatedNetwork, {key: by_id[device] for key, by_id in given.items() if device in by_id})
        for device in host.devices
    }


def _assumed_devices(stated: Fields, hardware: str, similar: Npu | None) -> tuple[int, ...]:
    ips = stated.get("ascend_device_ips")
    if ips:
        return tuple(sorted(ips) if isinstance(ips, dict) else range(len(ips)))
    if similar and similar["hardware"] == hardware:
        return tuple(device["id"] for device in similar["devices"])
    return tuple(range(FAMILIES[hardware].devices))


def _check_device_ids(stated: Fields, devices: tuple[int, ...], hardware: str, findings: Findings) -> None:
    highest = FAMILIES[hardware].highest_device_id
    if devices[-1] > highest:
        message = f"the devices are {id_ranges(devices)}, but ids on {hardware} end at {highest}"
        findings.error("host.device_id", message, "use the N of each /dev/davinciN, or correct ascend_hardware")
    unknown = set(stated.get("ascend_devices_disabled", ())) - set(devices)
    if unknown:
        message = f"ascend_devices_disabled names {id_ranges(unknown)}, but the devices are {id_ranges(devices)}"
        findings.warning("host.disabled_unknown", message, "name devices that the host has")


def _by_device(stated: Fields, variable: str, devices: tuple[int, ...], findings: Findings) -> dict[int, str]:
    """Returns a variable's value for each device. The operator may give one value, a list, or a mapping by id."""
    given = stated.get(variable, {})
    if "ascend_devices" in stated.bad:
        stated.bad.add(variable)
        return {}
    if not isinstance(given, (dict, list)):
        return dict.fromkeys(devices, given)
    if isinstance(given, dict) and set(given) <= set(devices):
        return given
    if isinstance(given, list) and len(given) == len(devices):
        return dict(zip(devices, given))
    holds = (
        f"names the devices {id_ranges(given)}" if isinstance(given, dict) else f"has {counted(len(given), 'value')}"
    )
    message = f"{variable} {holds}, but the host has {counted(len(devices), 'device')} ({device_set(devices)})"
    findings.refuse("host.device_count", message, "give one for each device, in the order of their ids")
    stated.bad.add(variable)
    return {}


def _address(name: str, stated: Fields, ansible_host: object, facts: HostFacts) -> str:
    login = addresses.as_address(ansible_host or name)
    # Behind NAT or a jump host, the address that we log in to is not an address of the host itself.
    if facts["addresses"] and login not in facts["addresses"] and not addresses.is_loopback(login or ""):
        login = facts["main_address"]
    return stated.get("ascend_address") or login or f"<address of {name}>"
