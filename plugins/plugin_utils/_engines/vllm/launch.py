"""Builds what a vLLM member runs: each `vllm serve` with its variables, and the ports, probes and memory demand."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....module_utils._findings import Findings
from ....module_utils._npu.hardware import FAMILIES
from ..._inventory.command_line import Options
from ..._inventory.engine import Assumed
from ..._inventory.service import KV_MASTER, Service
from ..._inventory.values import Version
from ..._planner.engine import Demand, Launch, Port, Probe, Process
from ..._planner.layout import Layout, Slot
from .. import reading, writing
from ..reading import TOGGLE, VALUE
from ..writing import Computed, as_word, with_value
from . import (
    connectors,
    cpu_binding,
    datadist,
    lora,
    modes,
    pool,
    quantisation_rules,
    router,
    rules,
    shared_memory,
    split_rules,
    tasks,
    weights_rules,
)
from .model_rules import with_overrides
from .modes import Mode, local_ranks
from .options import (
    MORE_NAMES,
    NEWEST_OF_DEFAULTS_1,
    PORT_FLAGS,
    REPEATABLE_FLAGS,
    SIZE_FLAGS,
    TABLE,
    tokens,
    uses_graphs,
)
from .settings import VllmSettings

_ON_310P = (
    "/usr/local/dcmi",
    "/usr/local/bin/npu-smi",
    "/usr/local/Ascend/driver/lib64",
    "/usr/local/Ascend/driver/version.info",
    "/etc/ascend_install.info",
)
_ON_ONE_HOST = (*_ON_310P, "/usr/local/Ascend/driver/tools/hccn_tool")
_ACROSS_HOSTS = (*_ON_ONE_HOST, "/etc/hccn.conf")
_WHOLE_DRIVER = (*_ON_310P[:2], "/usr/local/Ascend/driver", "/etc/ascend_install.info", "/usr/bin/urma_admin")
# The driver's paths for hardware that needs the same paths on one host and across hosts.
_OWN_PATHS = {"310p": _ON_310P, "950": (*_WHOLE_DRIVER, *FAMILIES["950"].fabric_files)}
# The user-space side of Ascend 950's fabric, which Ascend Docker Runtime mounts too (its ub_driver.list). The whole
# of /usr/lib64, as in some guides, would hide the image's own libraries.
_FABRIC_LIBRARIES = tuple(
    f"/usr/lib64/{name}"
    for name in (
        *("urma", "liburma.so.0", "liburma_common.so.0", "libummu.so.1"),
        *("libnl-3.so.200", "libnl-genl-3.so.200"),
    )
)
ALL_DRIVER_PATHS = (*_ACROSS_HOSTS, *_OWN_PATHS["950"], *_FABRIC_LIBRARIES)

_PREPARE = Path(__file__).with_name("prepare.sh").read_text(encoding="utf-8")

_DEFAULTS = {"OMP_PROC_BIND": "false", "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
# A large model takes longer to load than vLLM waits for its engines, and hosts finish at different times.
_DEFAULTS_FOR_SEVERAL_DEVICES = {"VLLM_ENGINE_READY_TIMEOUT_S": "3600", "HCCL_CONNECT_TIMEOUT": "1200"}

# A request with new sampling options or shapes compiles kernels, which has been measured at 53 s. vLLM itself gives
# a step this long.
_COMPILE_SECONDS = 300

# By release, newest first: the driver that its mkdocs.yml names.
_VALIDATED_DRIVERS = {(0, 35, 0): (26, 2, 0), (0, 30, 0): (26, 0, 0)}

_LAYOUT = "parallel, nodes and executor"


def members(layout: Layout, findings: Findings) -> list[Launch]:
    if layout.split and layout.role == "router":
        return [router.launch(layout, layout.split, findings)]
    if layout.role == KV_MASTER:  # The image's build of it is linked against CANN, and so against the driver.
        return [replace(pool.master(layout), driver_paths=_ON_310P[2:], prepare=_PREPARE)]
    completed = {host: _completed(layout, layout.service.on(host), findings) for host in layout.hosts}
    layout = replace(layout, service=replace(layout.service, overridden=completed))
    mode = modes.choose(layout, layout.leader_service.version, findings)
    launches = [_member(layout, mode, node, findings) for node in range(layout.nodes)]
    if layout.master:
        launches = [pool.joined(own, layout, slot, layout.master) for own, slot in zip(launches, layout.slots)]
    return [_with_transfer(launch, layout, mode, node, findings) for node, launch in enumerate(launches)]


def _completed(layout: Layout, service: Service, findings: Findings) -> Service:
    """Returns the service with the options and variables added that `loras` and KV transfer need."""
    if layout.split:
        split_rules.check_side(layout, service, findings)
        service = connectors.with_connector(layout, layout.split, service, findings)
    service = pool.with_store(layout, service, findings) if layout.master else service
    pool.check(layout, service, findings)
    return lora.with_adapters(layout, connectors.with_interleave(layout, service, findings), findings)


def _with_transfer(launch: Launch, layout: Layout, mode: Mode, node: int, findings: Findings) -> Launch:
    if not layout.split:
        return launch
    slot = layout.slots[node]
    launch = replace(launch, ports=[*launch.ports, *connectors.ports(layout, mode, node)])
    if connectors.of(layout.service.on(slot.host.name)) is not connectors.DATADIST:
        return launch
    datadist.check(layout, slot, findings)
    table, own_rows = datadist.table(layout.split), datadist.own_rows(layout.split, layout.role, slot)
    return replace(launch, files={**launch.files, datadist.PATH: table}, parts_read={datadist.PATH: own_rows})


def _member(layout: Layout, mode: Mode, node: int, findings: Findings) -> Launch:
    slot = layout.slots[node]
    service = layout.service.on(slot.host.name)
    rules.check_member(layout, service, findings)
    tasks.check_model(with_overrides(layout.model, service), service, findings)
    ranks = range(local_ranks(layout) if mode is Mode.EXTERNAL else 1)
    processes = [
        Process(_argv(layout, mode, node, rank, findings), _env(layout, mode, slot, rank, findings)) for rank in ranks
    ]
    api_ports = modes.api_ports(layout, node)
    ports = [*(Port(port, "API") for port in api_ports), *writing.hccl_ports(layout, slot, processes[0].env)]
    if node == 0:
        ports += [Port(port, f"--{flag}", for_peers=True) for flag, port in _rendezvous_ports(layout, mode).items()]
    if mode is Mode.RAY:
        argv, env, __ = processes[0]
        processes = [modes.ray_node(layout, slot, env), *([modes.ray_server(layout, argv, env)] if node == 0 else [])]
        ports += modes.ray_ports(layout, slot)
    launch = Launch(
        processes=processes,
        probes=[_probe(layout, slot, port) for port in api_ports],
        ports=ports,
        driver_paths=_driver_paths(layout, slot, service),
        prepare=_PREPARE,
        demand=_demand(layout, service),
        shm_size=shared_memory.size(layout, service, uses_ray=mode is Mode.RAY or service.executor == "ray"),
        compile_seconds=_COMPILE_SECONDS,
        advised_driver=_advised_driver(slot, service),
        caches_by_adapter_name=lora.caches_by_name(service),
    )
    return lora.with_guard(launch, service)


def _driver_paths(layout: Layout, slot: Slot, service: Service) -> tuple[str, ...]:
    needs_addresses = layout.nodes > 1 or "kv-transfer-config" in service.options
    paths = _OWN_PATHS.get(slot.host.hardware, _ACROSS_HOSTS if needs_addresses else _ON_ONE_HOST)
    uses_fabric = slot.host.hardware == "950" and (layout.world > 1 or needs_addresses)
    has_own_libraries = any(mount.split(":")[1].rstrip("/") == "/usr/lib64" for mount in service.container.mounts)
    return (*paths, *_FABRIC_LIBRARIES) if uses_fabric and not has_own_libraries and service.defaults >= 3 else paths


def _advised_driver(slot: Slot, service: Service) -> tuple[Version, str] | None:
    # Ascend 950 has a driver of its own, with other numbers.
    is_known = not isinstance(service.version, Assumed) and slot.host.hardware != "950"
    for release, driver in _VALIDATED_DRIVERS.items():
        if is_known and service.version >= release:
            return driver, "the vendor validated this release of vllm-ascend with that one"
    if service.version >= (0, 18, 0) and uses_graphs(service.options):
        return (25, 5, 1), "older ones have failed to capture graphs"
    return ((25, 0, 0), "older ones have failed with this image's CANN") if service.version >= (0, 11, 0) else None


def _probe(layout: Layout, slot: Slot, port: int) -> Probe:
    service, url = layout.service.on(slot.host.name), layout.api_url(slot, port)
    return Probe(
        url=url,
        model=service.served_name,
        task=service.task if not layout.split or split_rules.takes_plain_requests(layout, service) else "health",
        health_url=f"{url}/health",
        metrics_url=f"{url}/metrics",
        progress_metrics="vllm:(?:prompt_tokens_total|generation_tokens_total|kv_cache_usage_perc|gpu_cache_usage_perc)",
        key_variable=service.engine.key_variable,
        adapter_calls=lora.calls(layout, service, url),
        sleep_signs=_sleep_signs(service, url),
    )


def _sleep_signs(service: Service, url: str) -> dict[str, str]:
    signs = {f"{url}/metrics": r'(?m)^vllm:engine_sleep_state\{.*sleep_state="awake".*\} 0'}
    # Only this route tells of /pause, and it needs no metrics. Outside that mode it would fill the log with 404s.
    if "VLLM_SERVER_DEV_MODE" in " ".join([*service.env, service.setup, *service.container.extra_args]):
        signs[f"{url}/is_sleeping"] = r'"is_sleeping":\s*true'
    return signs


def _demand(layout: Layout, service: Service) -> Demand:
    options, model = service.options, with_overrides(layout.model, service)
    context = tokens(options["max-model-len"]) if "max-model-len" in options else model.scaled_context_length
    by_hand = ("cpu-offload-gb", "offload-group-size", "kv-cache-memory-bytes", "num-gpu-blocks-override")
    return Demand(
        fraction=float(options.get("gpu-memory-utilization", 0.92 if service.version >= (0, 20, 0) else 0.9)),
        context=None if service.task in tasks.POOLING else context,
        cache_split=layout.sizes["dcp"] * layout.sizes["cp"],
        cache_bytes_per_value=quantisation_rules.cache_bytes_per_value(model, service),
        weights_factor=quantisation_rules.weights_factor(layout.leader.hardware, model, service),
        is_binding=not any(flag in options for flag in by_hand) and model.layers == layout.model.layers,
    )


def _rendezvous_ports(layout: Layout, mode: Mode) -> dict[str, int]:
    """Returns, by flag, the ports that the leader binds in this mode."""
    used = (layout.sizes["dp"] > 1 and mode is not Mode.SINGLE, mode is Mode.NODES)
    return {flag: layout.flag_port(flag, number) for number, flag in enumerate(PORT_FLAGS) if used[number]}


def _argv(layout: Layout, mode: Mode, node: int, local_rank: int, findings: Findings) -> list[str]:
    slot = layout.slots[node]
    service = layout.service.on(slot.host.name)
    computed = _computed_flags(layout, mode, node, local_rank)
    own = {name: value for name, value in service.options.items() if name not in (*PORT_FLAGS, *computed)}
    planned: Options = {"served-model-name": [service.served_name, *own.pop(MORE_NAMES, ())]}
    if computed["headless"].is_set:
        own.pop("api-server-count", None)  # vLLM refuses it where there is no API server.
    else:
        planned.update(host=layout.listen(slot), port=layout.port + local_rank)
    planned.update({flag: size for key, flag in SIZE_FLAGS.items() if (size := layout.sizes[key]) > 1 or key == "tp"})
    planned["enable-expert-parallel"] = layout.sizes["ep"] or None
    backends = {Mode.NODES: "mp", Mode.RAY: "ray", Mode.EXTERNAL: None}
    planned["distributed-executor-backend"] = backends.get(mode, service.executor)
    planned.update(writing.resolve_flags(computed, service.options, findings))
    planned.update(_rendezvous_ports(layout, mode))
    tasks.add_flag(service, own, findings)
    own.update(cpu_binding.options_for(layout, service, findings))
    own.update(weights_rules.quantisation_options(VllmSettings(layout, service)))
    if slot.host.hardware == "310p":
        own.setdefault("dtype", "float16")
    for name, value in own.items():
        if isinstance(value, str) and re.fullmatch(r"\$\{?\w+\}?|~/.*", value):
            reading.warn_of_unfilled(name, value, findings)
    if "config" in own:
        reading.warn_of_config_file(findings)
    # Version 1 of the defaults did not know later releases' flags, and so wrote no --no-FLAG for them.
    version = service.version if service.defaults >= 2 else min(service.version, NEWEST_OF_DEFAULTS_1)
    return ["vllm", "serve", service.model, *writing.arguments(planned, own, _words, version)]


def _words(name: str, value: Any, version: Version) -> list[str]:
    flag, kind = f"-{name}" if name.startswith("O") else f"--{name}", TABLE.kind(name, version)
    if "." in name:
        return [flag, as_word(value, compact=True)]
    if isinstance(value, bool):
        return [flag] if value else [f"--no-{name}"] if kind == TOGGLE else []
    if name in REPEATABLE_FLAGS:
        return [word for entry in value for word in (flag, as_word(entry, compact=True))]
    if isinstance(value, list) and kind != VALUE:
        return [flag, *(as_word(entry, compact=True) for entry in value)]
    return with_value(flag, as_word(value, compact=True))


def _computed_flags(layout: Layout, mode: Mode, node: int, local_rank: int) -> dict[str, Computed]:
    leader, local = layout.leader.address, local_ranks(layout)
    external, nodes = mode is Mode.EXTERNAL, mode is Mode.NODES
    ray_dp = mode is Mode.RAY and layout.sizes["dp"] > 1
    is_headless = node > 0 and mode in (Mode.DATA_PARALLEL, Mode.NODES)
    counts_locally = mode is Mode.DATA_PARALLEL or ray_dp
    return {
        "nnodes": Computed(layout.nodes, "nodes", nodes),
        "node-rank": Computed(node, "the order of hosts", nodes),
        "master-addr": Computed(leader, "the order of hosts and ascend_address", nodes),
        "data-parallel-backend": Computed("ray" if ray_dp else "mp", "executor", ray_dp),
        "data-parallel-size-local": Computed(1 if external else local, _LAYOUT, counts_locally),
        # On the leader even a start rank of 0 changes how vLLM balances.
        "data-parallel-start-rank": Computed(node * local, _LAYOUT, mode is Mode.DATA_PARALLEL and node > 0),
        "data-parallel-rank": Computed(node * local + local_rank if external else None, "executor: external", external),
        "data-parallel-address": Computed(leader, "the order of hosts and ascend_address", counts_locally or external),
        "data-parallel-external-lb": Computed(external, "executor: external", False),
        "data-parallel-hybrid-lb": Computed(False, "executor", False),
        "headless": Computed(is_headless, _LAYOUT, is_headless),
    }


def _env(layout: Layout, mode: Mode, slot: Slot, local_rank: int, findings: Findings) -> dict[str, str]:
    service, visible = layout.service.on(slot.host.name), layout.logical_ids(slot)
    if mode is Mode.EXTERNAL:
        visible = visible[local_rank * layout.rank_size :][: layout.rank_size]
    defaults = {
        **_DEFAULTS,
        **writing.hccl_defaults(layout),
        **(_DEFAULTS_FOR_SEVERAL_DEVICES if layout.world > 1 else {}),
    }
    if service.options.get("enable-sleep-mode") and service.defaults >= 3:
        del defaults["PYTORCH_NPU_ALLOC_CONF"]  # Sleep mode's allocator refuses expandable segments.
    if layout.role == "decode" and connectors.of(service).pushes:  # Decode calls the router back.
        defaults.update(writing.no_proxy_defaults(service))
    # Left to itself vLLM takes the default route's address, and an air-gapped host may have no such route.
    computed = {**writing.visible_devices(visible), **writing.address_variables(slot, "VLLM_HOST_IP")}
    if layout.leaves_its_host or mode is Mode.EXTERNAL:
        computed.update(writing.address_variables(slot, "HCCL_IF_IP"))
        computed.update(writing.socket_variables(slot, "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    elif service.env.get("HCCL_IF_IP") in slot.host.device_ips.values():
        findings.error("host.address", "HCCL_IF_IP is an NPU's address, and HCCL needs the host's own", "remove it")
    if mode is Mode.RAY:
        computed["RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES"] = Computed(1, "executor: ray")
        if layout.sizes["dp"] > 1 and layout.rank_size > layout.per_node:
            defaults["VLLM_RAY_DP_PACK_STRATEGY"] = "span"
    return writing.variables(service, defaults, computed, findings)
