"""Builds what a FastDeploy member runs: its process, ports, probe and memory demand."""

from __future__ import annotations

from pathlib import Path

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.service import Service
from ..._planner.engine import Demand, Launch, Port, Probe
from ..._planner.layout import Layout, Slot
from ..._planner.weights_size import weights_size
from ..variables import hccl_ports
from . import ports, rules, server

# We cannot know what a self-built image needs of the driver, so it gets all of it.
_ON_ONE_HOST = ("/usr/local/Ascend/driver", "/usr/local/dcmi", "/usr/local/bin/npu-smi", "/etc/ascend_install.info")
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")
_BITS = {"wint8": 8, "wint4": 4}


def member(layout: Layout, slot: Slot, findings: Findings) -> Launch:
    service = layout.service.on(slot.host.name)
    rules.check_member(layout, service, findings)
    own_ports = ports.planned(layout, findings)
    process = server.process(layout, slot, own_ports, findings)
    leads, has_peers = slot is layout.slots[0], layout.nodes > 1 or layout.split is not None
    # Followers run the whole server too, though it takes no request.
    claimed = [Port(layout.port, "API"), *hccl_ports(layout, slot, process.env)]
    for kind, numbers in own_ports.items():
        for_peers = kind == ports.WORKERS or (kind == "engine-worker-queue-port" and leads and layout.nodes > 1)
        claimed += [Port(number, kind if kind == ports.WORKERS else f"--{kind}", for_peers) for number in numbers]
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
        progress_metrics="fastdeploy:(?:prompt_tokens_total|generation_tokens_total|gpu_cache_usage_perc)",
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
