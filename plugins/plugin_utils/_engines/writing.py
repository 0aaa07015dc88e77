"""Writes the command line and the environment of a process, by the same rules for every engine."""

from __future__ import annotations

import json
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ...module_utils._findings import Findings
from .._inventory.command_line import Options, shell_variable
from .._inventory.service import Service
from .._inventory.shell_variables import VISIBLE_DEVICES, devices_in
from .._inventory.values import Version
from .._planner.engine import Launch, Port
from .._planner.layout import Layout, Slot
from .._words import shown

# Returns the words of one option, from its name, its value and the engine's version.
Speller = Callable[[str, Any, Version], list[str]]

_SEARCH_PATHS = ("LD_LIBRARY_PATH", "PATH", "PYTHONPATH")
# Not the generation directory, where the launcher's files would hide modules of the image.
_MODULES_DIRECTORY = "/opt/ascend-serve"
# Python reads the first where both are set, and Rust's clients the second.
_NO_PROXY = ("no_proxy", "NO_PROXY")


class Computed(NamedTuple):
    """A flag or variable that follows from the plan. The operator may repeat it, but not contradict it."""

    value: object
    # The key or host variable that decides it.
    source: str
    # False if it is only checked, and not passed to the engine.
    is_set: bool = True

    def check(self, name: str, given: object, findings: Findings) -> None:
        unknown = str(self.value).lstrip("=").startswith("<")  # A placeholder, in a plan made without the host.
        if not unknown and _comparable(given) != _comparable(self.value):
            planned = "leaves it out" if self.value is None or self.value is False else f"has {self.value}"
            message = f"{name} is given as {given}, but the plan {planned} for this member"
            findings.refuse("args.computed", message, f"remove it: it follows from {self.source}")


def _comparable(value: object) -> str:
    return str(value).replace(" ", "").lstrip("=")


def resolve_flags(computed: Mapping[str, Computed], given: Options, findings: Findings) -> Options:
    """Checks given flags against computed ones, and returns the values to pass: None for a flag left out.

    A value such as $NAME, pasted from a guide, agrees with anything.
    """
    for name, planned in computed.items():
        if given.get(name) is not None and not shell_variable(given[name]):
            planned.check(f"--{name}", given[name], findings)
    return {name: planned.value if planned.is_set else None for name, planned in computed.items()}


def arguments(planned: Options, own: Options, words: Speller, version: Version) -> list[str]:
    """Returns the planned options and then the operator's as words. Sorting lets `args` be reordered safely."""
    options = [*((name, value) for name, value in planned.items() if value is not None), *sorted(own.items())]
    return [word for name, value in options for word in words(name, value, version)]


def with_value(flag: str, text: str) -> list[str]:
    """Returns a flag and its value, joined with = if argparse would take the value for a flag."""
    return [f"{flag}={text}"] if re.match(r"-\D", text) else [flag, text]


def as_word(value: Any, compact: bool = False) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, sort_keys=True, separators=(",", ":") if compact else None)


def variables(
    service: Service, defaults: Mapping[str, str], computed: Mapping[str, Computed], findings: Findings
) -> dict[str, str]:
    service = _without_chosen_devices(service, computed)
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


def _without_chosen_devices(service: Service, computed: Mapping[str, Computed]) -> Service:
    """Drops an ASCEND_RT_VISIBLE_DEVICES that names the host's devices, since the container counts its own."""
    given, planned = service.env.get(VISIBLE_DEVICES), computed.get(VISIBLE_DEVICES)
    is_of_host = given and service.devices and devices_in(given) == sorted(service.devices)
    if not is_of_host or planned is None or _comparable(given) == _comparable(planned.value):
        return service
    return replace(service, env={name: value for name, value in service.env.items() if name != VISIBLE_DEVICES})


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
    return {VISIBLE_DEVICES: Computed(ids, "devices, which the container counts from 0")}


def no_proxy_defaults(service: Service) -> dict[str, str]:
    """For a process that calls other replicas. Docker and Podman may hand a web proxy to every container.

    A list of addresses would restart the process whenever a replica is added.
    """
    return dict.fromkeys(_NO_PROXY, "*") if service.defaults >= 3 else {}


def no_proxy_script(address: str) -> str:
    """Returns Bash that adds an address to the container's exceptions from a web proxy."""
    inherited = "${no_proxy:-${NO_PROXY:-}}"
    return f'[ "{inherited}" = "*" ] || export no_proxy={shlex.quote(address)},"{inherited}"\n'


def with_no_proxy(service: Service, address: str) -> Service:
    """Adds an address to the operator's own exceptions from a web proxy, which replace the container's."""
    given = service.env.get(_NO_PROXY[0])
    if service.defaults < 3 or given is None or {"*", address} & set(given.split(",")):
        return service
    return replace(service, env={**service.env, _NO_PROXY[0]: f"{address},{given}"})


def address_variables(slot: Slot, *names: str) -> dict[str, Computed]:
    return dict.fromkeys(names, Computed(slot.host.address, "ascend_address"))


def socket_variables(slot: Slot, *names: str) -> dict[str, Computed]:
    """Sets these variables to the host's interface. Otherwise Gloo and HCCL pick the first NIC, or loopback."""
    return {name: Computed(slot.host.interface, "ascend_interface") for name in names}


def hccl_defaults(layout: Layout) -> dict[str, str]:
    """Returns the variables that give each replica on a host its own HCCL ports. HCCL takes 32 from its base."""
    if layout.service.share_devices and layout.leader.hardware != "310p":
        # Two processes that share a device would also clash on that device's own port.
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


def with_modules(launch: Launch, modules: Mapping[str, Path]) -> Launch:
    """Returns the launch with files of ours that its Python can import, each under the name that `modules` gives it."""
    files = {f"{_MODULES_DIRECTORY}/{name}.py": path.read_text(encoding="utf-8") for name, path in modules.items()}
    prepare = f"{launch.prepare}\nexport ASCEND_SERVE_MODULES={_MODULES_DIRECTORY}\n"
    return replace(launch, files={**launch.files, **files}, prepare=prepare)
