"""Builds what a FastDeploy member runs: its API server with its variables, ports, probe and memory demand."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.command_line import Options
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.engine import Closed, Demand, Launch, Port, Probe, Process, WaitForOutput
from ..._planner.layout import Layout, Slot
from ..._planner.weights_size import weights_size
from ..._words import counted
from .. import reading, writing
from ..writing import Computed, as_word, with_value
from . import flags, rules, splitwise

# We cannot know what a self-built image needs of the driver, so it gets all of it.
_ON_ONE_HOST = ("/usr/local/Ascend/driver", "/usr/local/dcmi", "/usr/local/bin/npu-smi", "/etc/ascend_install.info")
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")
_BITS = {"wint8": 8, "wint4": 4}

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

# The variable from which Paddle numbers the ports of a host's workers.
_WORKERS = "PADDLE_START_PORT"
_PORT_KINDS = (
    "metrics-port",
    "engine-worker-queue-port",
    "cache-queue-port",
    "pd-comm-port",
    "rdma-comm-ports",
    _WORKERS,
)
# How many internal ports the plan keeps free for a replica that shares its devices.
_IN_A_SHARED_BLOCK = 9
# FastDeploy opens these on every address. The queues carry requests and their answers between its own processes.
_CLOSED = {
    **dict.fromkeys(("metrics-port", "controller-port"), Closed.WITH_THE_API),
    **dict.fromkeys(("engine-worker-queue-port", "cache-queue-port", "pd-comm-port"), Closed.BY_DEFAULT),
}


def member(layout: Layout, slot: Slot, findings: Findings) -> Launch:
    service = layout.service.on(slot.host.name)
    rules.check_member(layout, service, findings)
    own_ports = _own_ports(layout, findings)
    process = _process(layout, slot, own_ports, findings)
    leads, has_peers = slot is layout.slots[0], layout.nodes > 1 or layout.split is not None
    # Followers run the whole server too, though it takes no request.
    claimed = [Port(layout.port, "API", closed=Closed.WITH_THE_API), *writing.hccl_ports(layout, slot, process.env)]
    for kind, numbers in own_ports.items():
        for_peers = kind == _WORKERS or (kind == "engine-worker-queue-port" and leads and layout.nodes > 1)
        purpose = kind if kind == _WORKERS else f"--{kind}"
        claimed += [Port(number, purpose, for_peers, _CLOSED.get(kind, Closed.NEVER)) for number in numbers]
    return Launch(
        processes=[process],
        probes=[_probe(layout, service, own_ports["metrics-port"][0])] if leads else [],
        ports=claimed,
        driver_paths=DRIVER_PATHS if has_peers else _ON_ONE_HOST,
        prepare=_PREPARE,
        demand=_demand(layout, service),
        shm_size="16g",
        log_directories=["fastdeploy/log"],
        # FastDeploy takes its address from the host's name, which on many servers means loopback or another NIC.
        run_flags=[f"--hostname={slot.host.address}"] if has_peers else [],
    )


def _probe(layout: Layout, service: Service, metrics_port: int) -> Probe:
    url, address = layout.api_url(layout.slots[0], layout.port), layout.leader.address
    return Probe(
        url=url,
        model=service.served_name,
        task="health" if layout.role == "decode" else "generate",
        health_url=f"{url}/health",
        # That server listens on every IPv4 address, whatever --host says.
        metrics_url=addresses.url("127.0.0.1" if ":" in address else address, metrics_port, "/metrics"),
        # Not prompt_tokens_total, which rises when a request arrives.
        progress_metrics="fastdeploy:(?:generation_tokens_total|gpu_cache_usage_perc)",
        key_variable=service.engine.key_variable,
    )


def _demand(layout: Layout, service: Service) -> Demand:
    options, size = service.options, weights_size(service, layout.model)
    # wint8 and wint4 quantise 16-bit weights while they load. An estimate has counted on 8 bits already.
    bits = None if layout.model.quantisation else _BITS.get(str(options.get("quantization")))
    factor = bits / (8 if size.source == "estimated" else 16) if bits and size else 1
    other_quantisation = "quantization" in options and not bits
    return Demand(
        fraction=options.get("gpu-memory-utilization", 0.9),
        context=options.get("max-model-len", rules.DEFAULT_CONTEXT),
        cache_bytes_per_value=1 if layout.model.quantisation.get("kv_cache_quant_type") else 2,
        weights_factor=factor,
        is_binding="num-gpu-blocks-override" not in options and not other_quantisation,
    )


def _process(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> Process:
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
    argv = ["python", "-m", flags.MODULE, *writing.arguments(planned, own, _words, service.version)]
    return Process(argv, _env(layout, slot, own_ports, findings), _PASSWORD_IS_WRITTEN if has_password else None)


def _words(name: str, value: Any, version: Version) -> list[str]:
    spellings = {"lm-head-fp32": "lm_head-fp32", **({"load-choices": "load_choices"} if version < (2, 3, 0) else {})}
    flag = f"--{spellings.get(name, name)}"
    if value is None or value is False or value == []:
        return []
    if value is True:
        # This flag is no switch: it needs a text, and any text means yes.
        return [flag, "True"] if name == "guided-decoding-disable-any-whitespace" else [flag]
    if isinstance(value, list):
        entries = [as_word(entry) for entry in value]
        return [flag, ",".join(entries)] if name in flags.PARSERS else [flag, *entries]
    return with_value(flag, as_word(value))


def _planned_flags(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> Options:
    """Returns the flags that the plan sets. A flag whose value is None is left out, even if `args` gives it."""
    service = layout.service.on(slot.host.name)
    planned: Options = {
        "model": service.model,
        # Older releases lack the flag, and answer to any name.
        "served-model-name": service.served_name if service.version >= flags.NEXT_VERSION else None,
        "host": layout.listen(slot),
        "port": layout.port,
        **dict.fromkeys(("pd-comm-port", "rdma-comm-ports", "innode-prefill-ports")),
        **{flag: numbers for flag, numbers in own_ports.items() if flag != _WORKERS},
        **{flag: size for key, flag in flags.SIZE_FLAGS.items() if (size := layout.sizes[key]) > 1 or key != "dp"},
        "cache-transfer-protocol": splitwise.protocols(service, findings) if layout.split else None,
    }
    given = {**service.options, "ips": ",".join(service.options.get("ips", ())) or None}
    sides, scheduler = "the keys prefill and decode", splitwise.scheduler(service)
    ips = ",".join(peer.host.address for peer in layout.slots)
    computed = {
        "ips": Computed(ips, "hosts, nodes and ascend_address", layout.nodes > 1),
        "splitwise-role": Computed(layout.role, sides, layout.role != "mixed"),
        "scheduler-name": Computed(scheduler, sides, scheduler != "local"),
    }
    planned.update(writing.resolve_flags(computed, given, findings))
    if scheduler != "local":
        planned["scheduler-topic"] = splitwise.topic(service)
    return planned


def _env(layout: Layout, slot: Slot, own_ports: Mapping[str, list[int]], findings: Findings) -> dict[str, str]:
    defaults = writing.hccl_defaults(layout)
    computed = {
        **writing.visible_devices(layout.logical_ids(slot)),
        # FastDeploy reads this variable on any hardware, and without it numbers its workers from 0.
        "CUDA_VISIBLE_DEVICES": Computed(",".join(map(str, range(layout.per_node))), "devices", False),
    }
    if layout.split:
        defaults["ENABLE_V1_KVCACHE_SCHEDULER"] = "0"
    if layout.nodes > 1:
        defaults.update({_WORKERS: str(own_ports[_WORKERS][0]), "HCCL_CONNECT_TIMEOUT": "1200"})
        computed.update(writing.address_variables(slot, "POD_IP", "HCCL_IF_IP"))
        computed.update(writing.socket_variables(slot, "GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    return writing.variables(layout.service.on(slot.host.name), defaults, computed, findings)


def _own_ports(layout: Layout, findings: Findings) -> dict[str, list[int]]:
    """Returns the internal ports by flag or variable. FastDeploy's own, 8001 to 8003, are other replicas' API ports.

    Those that the operator gave shift for each replica, as `port` does.
    """
    service = layout.leader_service
    given = dict(service.options)
    if service.env.get(_WORKERS, "").isdecimal() and len(service.env[_WORKERS]) < 6:
        given[_WORKERS] = [int(service.env[_WORKERS]) - layout.distance + rank for rank in range(layout.per_node)]
    result = {"controller-port": [port + layout.distance for port in given.get("controller-port", ())]}
    taken = 0
    for kind, count in _port_counts(layout).items():
        if kind in given:
            result[kind] = _given_ports(layout, kind, given[kind], count, findings)
        elif service.share_devices:
            result[kind] = [layout.internal_port(taken + rank) for rank in range(count)]
            taken += count
        else:
            result[kind] = _ports_by_device(layout, kind, count)
    if taken > _IN_A_SHARED_BLOCK:
        message = f"a replica that shares devices has {_IN_A_SHARED_BLOCK} ports of its own, and this one needs {taken}"
        findings.refuse("fastdeploy.ports", message, f"give --rdma-comm-ports, the queue ports or env.{_WORKERS}")
    return result


def _port_counts(layout: Layout) -> dict[str, int]:
    service = layout.leader_service
    ranks = max(layout.sizes["dp"] // layout.nodes, 1)
    uses_rdma = layout.split and "rdma" in splitwise.protocols(service, Findings())
    counts = {
        "metrics-port": 1,
        "engine-worker-queue-port": ranks if service.version >= flags.NEXT_VERSION else 1,
        "cache-queue-port": ranks if service.version >= (2, 3, 0) else 1,
        "pd-comm-port": ranks if layout.split else 0,
        "rdma-comm-ports": layout.per_node if uses_rdma else 0,
        _WORKERS: layout.per_node if layout.nodes > 1 else 0,
    }
    return {kind: count for kind, count in counts.items() if count}


def _given_ports(layout: Layout, flag: str, ports: list[int], count: int, findings: Findings) -> list[int]:
    if flag == "pd-comm-port" and len(ports) == 1:  # The guides give only the first dp rank's port.
        ports = [ports[0] + rank for rank in range(count)]
    if len(ports) != count:
        message = f"--{flag} has {counted(len(ports), 'port')}, and each host of the replica needs {count}"
        findings.error("fastdeploy.ports", message, "remove it, and the plan picks them")
    return [port + layout.distance for port in ports]


def _ports_by_device(layout: Layout, kind: str, count: int) -> list[int]:
    devices = range(layout.first_device, layout.first_device + count) if kind == _WORKERS else layout.slots[0].devices
    return [layout.internal_port(_PORT_KINDS.index(kind), Slot(layout.leader, (device,))) for device in devices[:count]]
