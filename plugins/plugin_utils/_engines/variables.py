"""Builds the environment of a process, by the same rules for every engine."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from ...module_utils._findings import Findings
from .._inventory.service import Service
from .._planner.engine import Port
from .._planner.layout import Layout, Slot
from .._words import shown
from .spelling import Computed

_SEARCH_PATHS = ("LD_LIBRARY_PATH", "PATH", "PYTHONPATH")


def variables(
    service: Service, defaults: Mapping[str, str], computed: Mapping[str, Computed], findings: Findings
) -> dict[str, str]:
    for name, planned in computed.items():
        if name in service.secret_env:
            findings.refuse("args.computed", f"{name} is no secret", f"remove it: it follows from {planned.source}")
        elif name in service.env:
            planned.check(name, service.env[name], findings)
    result = {**defaults, **service.env}
    for name, planned in computed.items():
        if planned.is_set and not (name in service.env and "<" in str(planned.value)):
            result[name] = str(planned.value)
    result = {name: result[name] for name in sorted(result) if name not in service.secret_env}
    _warn_of_lost_values(service, result, findings)
    base = service.env.get("HCCL_IF_BASE_PORT")
    if base and not (re.fullmatch(r"[0-9]{4,5}", base) and 1024 <= int(base) <= 65520):
        findings.error("port.range", f"HCCL_IF_BASE_PORT is {shown(base)}", "use 1024 to 65520, or remove it")
    return result


def _warn_of_lost_values(service: Service, result: Mapping[str, str], findings: Findings) -> None:
    for name, value in re.findall(r"\bexport\s+(\w+)=(\S*)", service.setup):
        if name in result and value.strip("'\";") != result[name]:
            message = f"setup exports {name}, but the plan sets it too, and the plan's variables come last"
            findings.warning("env.overwritten", message, f"set {name} in env instead")
    for name in _SEARCH_PATHS:
        if name in service.env:
            message = f"env replaces {name}, on which the image and CANN put their own directories"
            findings.warning("env.search_path", message, f"extend it in setup: export {name}=/more:${name}")


def visible_devices(logical_ids: Sequence[int]) -> dict[str, Computed]:
    ids = ",".join(map(str, logical_ids))
    return {"ASCEND_RT_VISIBLE_DEVICES": Computed(ids, "devices, which the container counts from 0")}


def address_variables(slot: Slot, *names: str) -> dict[str, Computed]:
    return dict.fromkeys(names, Computed(slot.host.address, "ascend_address"))


def socket_variables(slot: Slot, *names: str) -> dict[str, Computed]:
    """Sets these variables to the host's interface. Otherwise Gloo and HCCL pick the first NIC, or loopback."""
    return {name: Computed(slot.host.interface, "ascend_interface") for name in names}


def hccl_defaults(layout: Layout) -> dict[str, str]:
    """Returns the variables that give each replica on a host its own HCCL ports. HCCL takes 32 from its base."""
    if layout.service.share_devices and layout.leader.hardware != "310p":
        # Processes on one device would also meet on its own port.
        return {"HCCL_HOST_SOCKET_PORT_RANGE": "auto", "HCCL_NPU_SOCKET_PORT_RANGE": "auto"}
    if layout.service.share_devices:
        return {"HCCL_IF_BASE_PORT": str(62048 + 32 * (layout.port % 101))}
    return {"HCCL_IF_BASE_PORT": str(60000 + 32 * layout.first_device)}


def hccl_ports(layout: Layout, slot: Slot, env: Mapping[str, str]) -> list[Port]:
    """Lists the ports that HCCL binds on a host: its base port plus the physical id of each device."""
    base = env.get("HCCL_IF_BASE_PORT", "")
    if not re.fullmatch(r"[0-9]{1,5}", base) or "HCCL_HOST_SOCKET_PORT_RANGE" in env or layout.world == 1:
        return []
    return [Port(int(base) + device, "HCCL", for_peers=True) for device in slot.devices]
