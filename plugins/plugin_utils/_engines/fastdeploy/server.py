"""Builds the command line and the environment of one FastDeploy API server."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.command_line import Options
from ..._inventory.values import Version
from ..._planner.engine import Process, WaitForOutput
from ..._planner.layout import Layout, Slot
from .. import reading
from ..spelling import Computed, arguments, as_word, resolve_flags, with_value
from ..variables import address_variables, hccl_defaults, socket_variables, variables, visible_devices
from . import flags, ports, splitwise

# Apart from the command line, which `ps` shows, FastDeploy takes the password only from a YAML file.
_PASSWORD_FILE = "/tmp/fastdeploy-redis.yaml"
_WRITE_PASSWORD = f"""\
import json, os
os.umask(0o077)
with open({_PASSWORD_FILE!r}, "w") as file:
    json.dump({{"scheduler_password": os.environ[{flags.SECRET_FLAGS["scheduler-password"]!r}]}}, file)
print("written")
"""
_PASSWORD_IS_WRITTEN: WaitForOutput = {
    "description": f"the password of Redis to be written to {_PASSWORD_FILE}",
    "argv": ["python", "-c", _WRITE_PASSWORD],
    "prints": "written",
}


def process(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> Process:
    service = layout.service.on(slot.host.name)
    planned = _planned_flags(layout, slot, own_ports, findings)
    has_password = (
        splitwise.scheduler(service) != "local" and flags.SECRET_FLAGS["scheduler-password"] in service.secret_env
    )
    if has_password:
        planned["config"] = _PASSWORD_FILE
    if "config" in service.options and has_password:
        findings.refuse("args.conflict", "--config is needed for the password of Redis", "write its options in args")
    elif "config" in service.options:
        reading.warn_of_config_file(findings)
    own = {name: value for name, value in service.options.items() if name not in planned}
    argv = ["python", "-m", flags.MODULE, *arguments(planned, own, _words, service.version)]
    return Process(argv, _env(layout, slot, own_ports, findings), _PASSWORD_IS_WRITTEN if has_password else None)


def _words(name: str, value: Any, version: Version) -> list[str]:
    spellings = {"lm-head-fp32": "lm_head-fp32", **({"load-choices": "load_choices"} if version < (2, 3, 0) else {})}
    flag = f"--{spellings.get(name, name)}"
    if value is None or value is False or value == []:
        return []
    if value is True:
        # It takes text, and any text means yes.
        return [flag, "True"] if name == "guided-decoding-disable-any-whitespace" else [flag]
    if isinstance(value, list):
        entries = [as_word(entry) for entry in value]
        return [flag, ",".join(entries)] if name in flags.PARSERS else [flag, *entries]
    return with_value(flag, as_word(value))


def _planned_flags(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> Options:
    """Returns the flags that the plan sets. One whose value is None is left out, even if `args` gives it."""
    service = layout.service.on(slot.host.name)
    planned: Options = {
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
    given = {**service.options, "ips": ",".join(service.options.get("ips", ())) or None}
    sides, scheduler = "the keys prefill and decode", splitwise.scheduler(service)
    ips = ",".join(member.host.address for member in layout.slots)
    computed = {
        "ips": Computed(ips, "hosts, nodes and ascend_address", layout.nodes > 1),
        "splitwise-role": Computed(layout.role, sides, layout.role != "mixed"),
        "scheduler-name": Computed(scheduler, sides, scheduler != "local"),
    }
    planned.update(resolve_flags(computed, given, findings))
    if scheduler != "local":
        planned["scheduler-topic"] = splitwise.topic(service)
    return planned


def _env(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> dict[str, str]:
    defaults = hccl_defaults(layout)
    computed = {
        **visible_devices(layout.logical_ids(slot)),
        # FastDeploy reads this one on any hardware, and numbers its workers from 0 without it.
        "CUDA_VISIBLE_DEVICES": Computed(",".join(map(str, range(layout.per_node))), "devices", False),
    }
    if layout.split:
        defaults["ENABLE_V1_KVCACHE_SCHEDULER"] = "0"
    if layout.nodes > 1:
        defaults.update({ports.WORKERS: str(own_ports[ports.WORKERS][0]), "HCCL_CONNECT_TIMEOUT": "1200"})
        computed.update(address_variables(slot, "POD_IP", "HCCL_IF_IP"))
        computed.update(socket_variables(slot, "GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    return variables(layout.service.on(slot.host.name), defaults, computed, findings)
