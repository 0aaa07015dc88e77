"""Builds what an SGLang member runs: one `sglang.launch_server` with its ports, probe and memory demand."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from ....module_utils._containers.generations import CONTAINER_DIRECTORY
from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.command_line import Options
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.engine import Closed, Demand, Launch, Port, Probe, Process, WaitForPort
from ..._planner.layout import Layout, Slot
from .. import writing
from ..reading import VALUE
from ..writing import Computed, as_word, with_value
from . import rules, sides, sizes
from .options import BOOTSTRAP_PORT, MODULE, SECRET_FLAGS, SIZE_FLAGS, TABLE

# Left to itself SGLang works a fraction out, and stays below this.
_HIGHEST_OWN_FRACTION = 0.9

_ON_ONE_HOST = (
    "/usr/local/Ascend/driver",
    "/usr/local/Ascend/firmware",
    "/usr/local/sbin",
    "/etc/ascend_install.info",
    "/var/queue_schedule",
)
DRIVER_PATHS = (*_ON_ONE_HOST, "/etc/hccn.conf")

_HERE = Path(__file__).parent
_PREPARE = (_HERE / "prepare.sh").read_text(encoding="utf-8")
_WITH_KEYS = {f"{CONTAINER_DIRECTORY}/with_keys.py": (_HERE / "with_keys.py").read_text(encoding="utf-8")}
DEFAULT_FLAGS = {"device": "npu", "attention-backend": "ascend", "enable-metrics": True}
_DEFAULT_VARIABLES = {"PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True", "STREAMS_PER_DEVICE": "32"}
_PROGRESS = "sglang[:_](?:prompt_tokens_total|generation_tokens_total|realtime_tokens_total|num_used_tokens)"

# Attention dp binds these ports after that of --dist-init-addr, so every device id gets a block.
_DERIVED_PORTS = (1, 2, 3, 4, 5, 6, 13)
_BLOCK = 16
_INIT_PORTS = range(5100, 6200, _BLOCK)
_SHARED_INIT_PORTS = range(30100, 32500, _BLOCK)


def member(layout: Layout, node: int, findings: Findings) -> Launch:
    slot = layout.slots[node]
    service = layout.service.on(slot.host.name)
    rules.check(layout, service, findings)
    env = _env(layout, slot, service, findings)
    files = _WITH_KEYS if any(map(service.secret_env.get, SECRET_FLAGS.values())) else {}
    argv = ["python3", *(files or ("-m", MODULE)), *_arguments(layout, node, service, findings)]
    own_memory = service.container.shm_size or any(word.startswith("--ipc") for word in service.container.extra_args)
    return Launch(
        processes=[Process(argv, env, _wait_for_store(layout))],
        # A follower's /health says 200 whatever happens.
        probes=[] if node else [_probe(layout, service)],
        ports=[
            Port(layout.port, "API"),
            *writing.hccl_ports(layout, slot, env),
            *([] if node else _leader_ports(layout)),
        ],
        driver_paths=DRIVER_PATHS if layout.nodes > 1 or layout.split else _ON_ONE_HOST,
        prepare=_PREPARE + writing.no_proxy_script(_own_address(layout, slot)),
        demand=_demand(layout, service),
        shm_size="16g",
        files=files,
        run_flags=() if own_memory else ("--ipc=host",),
    )


def _arguments(layout: Layout, node: int, service: Service, findings: Findings) -> list[str]:
    computed = _computed_flags(layout, node)
    reserved = (*SIZE_FLAGS, *computed, BOOTSTRAP_PORT)
    own = {name: value for name, value in service.options.items() if name not in reserved}
    planned: Options = {
        "model-path": service.model,
        "served-model-name": service.served_name,
        "host": layout.listen(layout.slots[node]),
        "port": layout.port,
        **sizes.as_flags(layout, service),
        **writing.resolve_flags(computed, service.options, findings),
    }
    # In --dist-init-addr the operator may choose only the port.
    given = own.pop("dist-init-addr", None)
    host = str(given).rpartition(":")[0].strip("[]") or str(given)
    if given and layout.nodes > 1 and "$" not in host and host != layout.leader.name:
        Computed(layout.leader.address, "the order of hosts").check("the host of --dist-init-addr", host, findings)
    if _has_init_address(layout):
        # Loopback is safer on one host, but prefill registers at this address.
        address = layout.leader.address if layout.nodes > 1 or layout.split else "127.0.0.1"
        planned["dist-init-addr"] = addresses.endpoint(address, _init_port(layout))
    if layout.role == "prefill":
        planned[BOOTSTRAP_PORT] = sides.bootstrap_port(layout)
    own = {**DEFAULT_FLAGS, "is-embedding": service.task in ("embed", "rerank"), **own}
    return writing.arguments(planned, own, _words, service.version)


def _words(name: str, value: Any, version: Version) -> list[str]:
    if value is None or value is False:
        return [f"--no-{name}"] if value is False and TABLE.has(f"no-{name}", version) else []
    is_several = isinstance(value, list) and TABLE.kind(name, version) != VALUE
    texts = [as_word(operand) for operand in ([] if value is True else value if is_several else [value])]
    return with_value(f"--{name}", texts[0]) if len(texts) == 1 else [f"--{name}", *texts]


def _computed_flags(layout: Layout, node: int) -> dict[str, Computed]:
    is_split, spans = layout.split is not None, layout.nodes > 1
    return {
        "nnodes": Computed(layout.nodes, "nodes", spans),
        "node-rank": Computed(node, "the order of hosts", spans),
        "base-gpu-id": Computed(0, "devices", False),
        "gpu-id-step": Computed(1, "devices", False),
        "disaggregation-mode": Computed(layout.role if is_split else "null", "the keys prefill and decode", is_split),
        "disaggregation-transfer-backend": Computed(sides.BACKEND, "connector", is_split),
    }


def _has_init_address(layout: Layout) -> bool:
    return layout.nodes > 1 or sizes.has_attention_dp(layout, layout.leader_service)


def _init_port(layout: Layout) -> int:
    given = re.search(r":([0-9]{4,5})$", str(layout.leader_service.options.get("dist-init-addr")))
    if given:
        return int(given[1]) + _BLOCK * layout.distance
    return layout.port_block(_INIT_PORTS, _SHARED_INIT_PORTS)


def _leader_ports(layout: Layout) -> list[Port]:
    ports = []
    if _has_init_address(layout):
        derived = _DERIVED_PORTS if sizes.has_attention_dp(layout, layout.leader_service) else ()
        ports.append(Port(_init_port(layout), "--dist-init-addr", for_peers=True))
        ports += [Port(_init_port(layout) + offset, "attention dp", for_peers=True) for offset in derived]
    if layout.role == "prefill":
        ports.append(
            Port(sides.bootstrap_port(layout), "the bootstrap server", for_peers=True, closed=Closed.WITH_THE_API)
        )
    if layout.split and sides.store_replica(layout.split) is layout:
        ports.append(Port(sides.store(layout.split)[1], "the MemFabric store", for_peers=True))
    return ports


def _wait_for_store(layout: Layout) -> WaitForPort | None:
    if not layout.split or sides.store_replica(layout.split) is layout:
        return None
    address, port = sides.store(layout.split)
    description = f"the MemFabric store of {sides.store_replica(layout.split).name}"
    return {"description": description, "address": address, "port": port}


def _env(layout: Layout, slot: Slot, service: Service, findings: Findings) -> dict[str, str]:
    defaults = {**_DEFAULT_VARIABLES, **writing.hccl_defaults(layout)}
    # SGLang deals all of a host's cores out to the devices of one server.
    if len(slot.devices) == len(slot.host.devices) and not service.share_devices:
        defaults["SGLANG_SET_CPU_AFFINITY"] = "1"
    computed = {
        **writing.visible_devices(layout.logical_ids(slot)),
        **writing.address_variables(slot, "SGLANG_HOST_IP"),
    }
    if layout.nodes > 1:
        defaults["HCCL_CONNECT_TIMEOUT"] = "1200"
        computed.update(writing.socket_variables(slot, "GLOO_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    if layout.split:
        defaults.update(writing.no_proxy_defaults(service))
        url = f"tcp://{addresses.endpoint(*sides.store(layout.split))}"
        computed["ASCEND_MF_STORE_URL"] = Computed(url, "the first prefill replica")
        # MemFabric's default protocol works only inside an A3 super pod.
        if any(side[0].leader.hardware != "a3" for side in (layout.split.prefill, layout.split.decode)):
            defaults["ASCEND_MF_TRANSFER_PROTOCOL"] = "device_rdma"
    return writing.variables(writing.with_no_proxy(service, _own_address(layout, slot)), defaults, computed, findings)


def _own_address(layout: Layout, slot: Slot) -> str:
    """SGLang warms up by calling itself here, and ends if a web proxy answers in its place."""
    return addresses.reachable(layout.listen(slot), "::1" if ":" in layout.listen(slot) else "127.0.0.1")


def _probe(layout: Layout, service: Service) -> Probe:
    url = layout.api_url(layout.slots[0], layout.port)
    # A side takes requests only from the router, and SGLang answers /v1/rerank in a form of its own.
    asks_itself = layout.split is not None or service.task == "rerank"
    return Probe(
        url,
        service.served_name,
        health_url=f"{url}/health_generate" if asks_itself else f"{url}/health",
        metrics_url=f"{url}/metrics",
        progress_metrics=_PROGRESS,
        task="health" if asks_itself else service.task,
        key_variable=SECRET_FLAGS["api-key"],
    )


def _demand(layout: Layout, service: Service) -> Demand:
    options = service.options
    is_wide = options.get("dtype") in ("float", "float32")
    changes_the_weights = any(flag in options for flag in ("cpu-offload-gb", "json-model-override-args"))
    # Attention dp copies only the attention of a dense model, and the budget would count all of it.
    is_overcounted = layout.model.is_dense and sizes.tp_size(layout, service) > layout.sizes["tp"]
    return Demand(
        fraction=options.get("mem-fraction-static", _HIGHEST_OWN_FRACTION),
        # SGLang starts with whatever cache is left, and refuses the requests that are longer.
        context=None,
        cache_bytes_per_value=1 if "8" in str(options.get("kv-cache-dtype")) else 4 if is_wide else 2,
        weights_factor=2 if is_wide else 1,
        is_binding=not changes_the_weights and not is_overcounted,
    )
