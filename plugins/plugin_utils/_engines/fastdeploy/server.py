"""The command line and the variables of one API server."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout, Slot
from ..interface import Process
from ..variables import Computed, hccl_defaults, socket_variables, variables
from . import flags, options, ports, splitwise

# Apart from the command line, which `ps` shows, FastDeploy takes the password only from a YAML file.
_PASSWORD_FILE = "/tmp/fastdeploy-redis.yaml"
_WRITE_PASSWORD = f"""\
import json, os
os.umask(0o077)
with open({_PASSWORD_FILE!r}, "w") as file:
    json.dump({{"scheduler_password": os.environ[{flags.SECRETS["scheduler-password"]!r}]}}, file)
print("written")
"""
_PASSWORD_IS_WRITTEN = {
    "description": f"the password of Redis to be written to {_PASSWORD_FILE}",
    "argv": ["python", "-c", _WRITE_PASSWORD],
    "prints": "written",
}


def process(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> Process:
    service = layout.service.on(slot.host.name)
    planned = _planned_flags(layout, slot, own_ports, findings)
    has_password = splitwise.scheduler(service) != "local" and flags.SECRETS["scheduler-password"] in service.secret_env
    if has_password:
        planned["config"] = _PASSWORD_FILE
    if "config" in service.options and has_password:
        findings.refuse("args.conflict", "--config is needed for the password of Redis", "write its options in args")
    elif "config" in service.options:
        findings.warning("args.config_file", "the file of --config is not checked", "write its options in args")
    # In a fixed order, so that reordering `args` restarts nothing.
    rest = {name: service.options[name] for name in sorted(service.options) if name not in planned}
    argv = ["python", "-m", options.MODULE]
    for name, value in {**planned, **rest}.items():
        argv += options.words(name, value, service.version)
    return Process(argv, _env(layout, slot, own_ports, findings), _PASSWORD_IS_WRITTEN if has_password else None)


def _planned_flags(
    layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings
) -> dict[str, Any]:
    """A flag whose value is None is left out, even if it is given."""
    service = layout.service.on(slot.host.name)
    planned: dict[str, Any] = {
        "model": service.model,
        # Older releases lack the flag, and answer to any name.
        "served-model-name": service.served_name if service.version >= flags.NEXT_VERSION else None,
        "host": layout.listen(slot),
        "port": layout.port,
        **dict.fromkeys(("pd-comm-port", "rdma-comm-ports", "innode-prefill-ports")),
        **{flag: numbers for flag, numbers in own_ports.items() if flag != ports.WORKERS},
        **{flag: size for key, flag in flags.SIZE_FLAGS.items() if (size := layout.sizes[key]) > 1 or key != "dp"},
        "cache-transfer-protocol": splitwise.protocols(service, findings) if layout.split else None,
    }
    for name, computed in _computed_flags(layout, service).items():
        given = service.options.get(name)
        if given:
            computed.check(f"--{name}", ",".join(given) if isinstance(given, list) else given, findings)
        planned[name] = computed.value if computed.is_set else None
    if splitwise.scheduler(service) != "local":
        planned["scheduler-topic"] = splitwise.topic(service)
    return planned


def _computed_flags(layout: Layout, service: Service) -> dict[str, Computed]:
    sides, scheduler = "the keys prefill and decode", splitwise.scheduler(service)
    ips = ",".join(slot.host.address for slot in layout.slots)
    return {
        "ips": Computed(ips, "hosts, nodes and ascend_address", layout.nodes > 1),
        "splitwise-role": Computed(layout.role, sides, layout.role != "mixed"),
        "scheduler-name": Computed(scheduler, sides, scheduler != "local"),
    }


def _env(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> dict[str, str]:
    defaults = hccl_defaults(layout)
    computed = {
        "ASCEND_RT_VISIBLE_DEVICES": Computed(",".join(map(str, layout.logical_ids(slot))), "devices"),
        # FastDeploy reads this one on any hardware, and numbers its workers from 0 without it.
        "CUDA_VISIBLE_DEVICES": Computed(",".join(map(str, range(layout.per_node))), "devices", False),
    }
    if layout.split:
        defaults["ENABLE_V1_KVCACHE_SCHEDULER"] = "0"
    if layout.nodes > 1:
        defaults.update({ports.WORKERS: str(own_ports[ports.WORKERS][0]), "HCCL_CONNECT_TIMEOUT": "1200"})
        computed.update(dict.fromkeys(("POD_IP", "HCCL_IF_IP"), Computed(slot.host.address, "ascend_address")))
        computed.update(socket_variables(slot, "GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    return variables(layout.service.on(slot.host.name), defaults, computed, findings)
