"""A KV cache pool on Mooncake: its master, what each engine needs to join it, and the rules for any pool."""

from __future__ import annotations

import json
import zlib
from dataclasses import replace
from typing import cast

from ....module_utils._containers.generations import CONTAINER_DIRECTORY
from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.service import KvPool, Service
from ..._inventory.values import RawMapping, version_text
from ..._planner.engine import Closed, Launch, Port, Probe, Process, WaitForPort
from ..._planner.layout import Layout, Slot
from ..._words import listed, shown
from ..writing import Computed
from . import connectors
from .connectors import EXTRA, FLAG
from .model_rules import has_state_layers, is_hybrid, with_overrides
from .options import as_mapping, tokens

_STORE, _FIRST_STORE = "AscendStoreConnector", "MooncakeConnectorStoreV1"
_FIRST_RELEASE = {_FIRST_STORE: (0, 11, 0), _STORE: (0, 12, 0)}
# By backend: its first release, and the variable that names its file.
_BACKENDS = {
    "mooncake": ((0, 11, 0), "MOONCAKE_CONFIG_PATH"),
    "memcache": ((0, 12, 0), "MMC_LOCAL_CONFIG_PATH"),
    "yuanrong": ((0, 18, 0), None),
}
_PATH = f"{CONTAINER_DIRECTORY}/mooncake.json"
_FROM_THE_KEY = ("MOONCAKE_CONFIG_PATH", "MOONCAKE_MASTER", "MOONCAKE_GLOBAL_SEGMENT_SIZE")
_TIMEOUTS = ("ASCEND_CONNECT_TIMEOUT", "ASCEND_TRANSFER_TIMEOUT")
_TIMEOUT_MS, _BUFFER_GIB = 10000, 1
_FABRIC_MEMORY, _ROCE, _PCIE = "ASCEND_ENABLE_USE_FABRIC_MEM", "HCCL_INTRA_ROCE_ENABLE", "HCCL_INTRA_PCIE_ENABLE"
_SEED, _GUIDES_SEED = "PYTHONHASHSEED", "0"
# The options that change what an entry of the pool holds.
_SHAPING_OPTIONS = ("dtype", "kv-cache-dtype", "block-size", "quantization", "hf-overrides", "rope-scaling")
_HUGE_PAGES = "MC_STORE_USE_HUGEPAGE"
_HUGE_PAGES_IN_A_GIB = 512
# The vendor has seen segments of 25 GB fail on ordinary pages, and names no safe size. This leaves a margin.
_LARGE_SEGMENT_GIB = 16
# The first release whose image is known to have Mooncake 0.3.14, which can use huge pages.
_FIRST_WITH_HUGE_PAGES = (0, 35, 0)
_TRANSPORTS = (_FABRIC_MEMORY, _ROCE, "ASCEND_BUFFER_POOL", "ASCEND_LOCAL_COMM_RES", "ASCEND_GLOBAL_RESOURCE_CONFIG")
_HUGE_PAGES_SCRIPT = f"""
pages=/sys/kernel/mm/hugepages/hugepages-2048kB
if [ -d $pages ] && [ "$(<$pages/nr_hugepages)" -ge {{of_host}} ] && [ "$(<$pages/free_hugepages)" -ge {{own}} ]; then
    export {_HUGE_PAGES}=1
fi
"""
# By hardware, newest first: the release from which the vendor's guide moves the cache in this way.
_USUAL_TRANSPORT = {
    "950": [((0, 0, 0), "ASCEND_LOCAL_COMM_RES", '{"version":"1.3"}')],
    "a3": [((0, 18, 0), _FABRIC_MEMORY, "1"), ((0, 12, 0), "ASCEND_BUFFER_POOL", "4:8")],
    "a2": [((0, 18, 0), _ROCE, "1"), ((0, 12, 0), "ASCEND_BUFFER_POOL", "4:8")],
}


def master(layout: Layout) -> Launch:
    port, metrics_port = layout.internal_port(0), layout.internal_port(1)
    argv = ["mooncake_master", "--port", str(port), "--metrics_port", str(metrics_port)]
    argv += ["--eviction_high_watermark_ratio", "0.9", "--eviction_ratio", "0.1"]
    # A lease must outlast a transfer, or its blocks could be evicted while they are read.
    longest = max(tokens(layout.service.env.get(name)) or _TIMEOUT_MS for name in _TIMEOUTS)
    argv += ["--default_kv_lease_ttl", str(longest + 1000)]
    url = addresses.url(layout.leader.address, metrics_port)
    # Older masters have no /health.
    probe = Probe(url, "", f"{url}/metrics", f"{url}/metrics", progress_metrics="master_key_count", task="health")
    ports = [
        Port(port, "the KV cache pool's master", for_peers=True, closed=Closed.BY_DEFAULT),
        Port(metrics_port, "the master's metrics"),
    ]
    return Launch([Process(argv, {"GLOG_logtostderr": "1"})], [probe], ports, outlasts_its_image=True)


def with_store(layout: Layout, service: Service, findings: Findings) -> Service:
    """Returns the service with the pool's connector and variables. A side has its own connector already."""
    given = as_mapping(service.options, FLAG)
    role = given["kv_role"] if layout.split else given.get("kv_role", "kv_both")
    written = next(iter(stores(given)), {})
    is_new = service.version >= _FIRST_RELEASE[_STORE]
    extra = {"backend": "mooncake", "lookup_rpc_port": str(layout.first_device)} if is_new else {}
    store = {"kv_connector": _STORE if is_new else _FIRST_STORE, "kv_role": role, **written}
    store[EXTRA] = {**extra, **as_mapping(written, EXTRA)}
    Computed("mooncake", "kv_pool").check("the pool's backend", store[EXTRA].get("backend", "mooncake"), findings)
    others = [
        entry for entry in connectors.entries(given) or [given] if entry is not written and "kv_connector" in entry
    ]
    config = {**given, **store}
    if others:
        outer = (
            given
            if connectors.entries(given)
            else {key: given[key] for key in ("kv_load_failure_policy",) if key in given}
        )
        listing = {**as_mapping(outer, EXTRA), "connectors": [*others, store]}
        config = {**outer, "kv_connector": "MultiConnector", "kv_role": role, EXTRA: listing}
    if service.version >= (0, 21, 0) and _can_recompute(layout, service):
        config.setdefault("kv_load_failure_policy", "recompute")
    for name in (name for name in _FROM_THE_KEY if service.env.get(name, _PATH) != _PATH):
        findings.refuse("args.computed", f"env sets {name}, which follows from kv_pool", "remove one of the two")
    env = _variables(layout, service)
    options = {name: value for name, value in service.options.items() if name.partition(".")[0] != FLAG}
    return replace(service, options={**options, FLAG: config}, env={**env, "MOONCAKE_CONFIG_PATH": _PATH})


def _can_recompute(layout: Layout, service: Service) -> bool:
    model = with_overrides(layout.model, service)
    cannot = is_hybrid(model) if service.defaults >= 3 else has_state_layers(model)
    return not cannot and model.value("model_type") != "deepseek_v4"


def _variables(layout: Layout, service: Service) -> dict[str, str]:
    given = dict(service.env)
    if service.defaults >= 3:
        if given.get(_ROCE) == "0" and layout.leader.hardware == "a2" and service.version >= (0, 18, 0):
            # Recipes and guides choose PCIe with this pair. The pool needs RoCE, and HCCL does not take both.
            given = {name: value for name, value in given.items() if name not in (_ROCE, _PCIE)}
        if given.get(_SEED, _GUIDES_SEED) == _GUIDES_SEED:
            given[_SEED] = _seed(layout)
    ways = () if given.keys() & _TRANSPORTS else _USUAL_TRANSPORT.get(layout.leader.hardware, ())
    transport = next(({name: value} for first, name, value in ways if service.version >= first), {})
    return {_SEED: _GUIDES_SEED, "ACL_OP_INIT_MODE": "1", **transport, **given}


def _seed(layout: Layout) -> str:
    """Returns a seed that differs wherever the entries would, since every key of the pool is hashed from it.

    The pool outlasts an update, and a key names the model only by the last part of its path. The image's build is
    mixed in later, through `Launch.seeds`.
    """
    leader = layout.leader_service
    sides = (layout.split.prefill[0], layout.split.decode[0]) if layout.split else (layout,)
    redirections = [mount for mount in leader.container.mounts if mount.split(":")[1] == leader.model]
    shape = {
        "weights": [leader.model, redirections, leader.revision],
        "sizes": [[side.sizes[key] for key in ("tp", "pp", "cp", "dcp")] for side in sides],
        "options": {name: leader.options.get(name) for name in _SHAPING_OPTIONS},
    }
    # Python takes seeds of up to 32 bits.
    return str(zlib.crc32(json.dumps(shape, sort_keys=True).encode()))


def _uses_roce(layout: Layout, service: Service) -> bool:
    return layout.leader.hardware in ("a2", "a3") and service.env.get(_ROCE) == "1"


def _huge_pages(devices: int, service: Service) -> int:
    return devices * (cast(KvPool, service.kv_pool).memory_gib + _BUFFER_GIB) * _HUGE_PAGES_IN_A_GIB


def _huge_pages_script(slot: Slot, service: Service) -> str:
    """Mooncake stops if it is told to use huge pages and finds too few, so only the start itself can decide.

    The host must have reserved enough for all of its devices, since their replicas may start at the same time.
    """
    own, of_host = (
        _huge_pages(len(devices), service) for devices in (slot.devices, service.devices or slot.host.devices)
    )
    return _HUGE_PAGES_SCRIPT.format(own=own, of_host=of_host)


def joined(launch: Launch, layout: Layout, slot: Slot, of_pool: Layout) -> Launch:
    """An engine fails if it starts without the master, so its launcher waits for that."""
    service = layout.service.on(slot.host.name)
    memory_gib = cast(KvPool, service.kv_pool).memory_gib
    address, port = of_pool.leader.address, of_pool.internal_port(0)
    config: RawMapping = {
        "metadata_server": "P2PHANDSHAKE",
        "protocol": "ascend",
        "device_name": "",
        "master_server_address": addresses.endpoint(address, port),
        "global_segment_size": memory_gib << 30,
        **({"use_ascend_direct": True} if service.version < _FIRST_RELEASE[_STORE] else {}),
    }
    wait = WaitForPort(description="the KV cache pool's master", address=address, port=port)
    may_use_huge_pages = _uses_roce(layout, service) and service.version >= _FIRST_WITH_HUGE_PAGES
    return replace(
        launch,
        prepare=launch.prepare + (_huge_pages_script(slot, service) if may_use_huge_pages else ""),
        processes=[process._replace(after=process.after or wait) for process in launch.processes],
        files={**launch.files, _PATH: json.dumps(config, indent=2) + "\n"},
        lent_gib=len(slot.devices) * (memory_gib + _BUFFER_GIB),
        seeds=[_SEED] if launch.processes[-1].env.get(_SEED) == _seed(layout) else [],
        depends_on=master(of_pool).probes[0].health_url,
    )


def stores(config: RawMapping) -> list[RawMapping]:
    entries = (entry for entry in (config, *connectors.entries(config)) if isinstance(entry, dict))
    return [entry for entry in entries if str(entry.get("kv_connector")) in _FIRST_RELEASE]


def check(layout: Layout, service: Service, findings: Findings) -> None:
    """The same rules hold for a pool from `kv_pool` and for one that is written in `args`."""
    config = as_mapping(service.options, FLAG)
    for store in stores(config):
        extra = as_mapping(store, EXTRA)
        _check_backend(store["kv_connector"], str(extra.get("backend", "mooncake")).lower(), service, findings)
        _check_variables(layout, service, findings)
        _check_segment(layout, service, findings)
        if store is not config and "kv_load_failure_policy" in store:
            message = "kv_load_failure_policy is ignored inside a MultiConnector's list"
            findings.warning("kv_pool.setting", message, "move it to the top of --kv-transfer-config")
        if extra.get("consumer_is_to_put") and layout.model.config and not layout.model.has_mla:
            message = "consumer_is_to_put lets decode write to the pool, which works only for models with MLA"
            findings.warning("kv_pool.setting", message, "remove it")
        if layout.split and connectors.of(service) is connectors.LAYERWISE and service.version < (0, 14, 0):
            message = f"the pool has failed beside {connectors.LAYERWISE.name} in 0.13"
            findings.warning("kv_pool.setting", message, "use the connector mooncake, or a newer image")


def _check_backend(connector: str, backend: str, service: Service, findings: Findings) -> None:
    first, variable = _BACKENDS.get(backend, (None, None))
    if first is None:
        findings.error("kv_pool.setting", f"the pool has no backend {shown(backend)}", f"use {listed(_BACKENDS, 'or')}")
    elif service.version < (first := max(first, _FIRST_RELEASE[connector])):
        message = f"vllm-ascend {version_text(service.version)} has no {connector} with {backend}"
        findings.error("kv_pool.release", message, f"use an image of {version_text(first)} or later")
    elif variable and not _is_set(variable, service):
        message = f"the KV cache pool of {connector} cannot start without {variable}"
        findings.error("vllm.feature", message, f"use the key kv_pool, or set env.{variable} and mount that file")


def _check_segment(layout: Layout, service: Service, findings: Findings) -> None:
    size = service.kv_pool.memory_gib if service.kv_pool else 0
    is_chosen = _is_set(_HUGE_PAGES, service) and service.version > (0, 30, 0)
    if size >= _LARGE_SEGMENT_GIB and _uses_roce(layout, service) and not is_chosen:
        pages = _huge_pages(len(service.devices or layout.leader.devices), service)
        message = f"over RoCE, registering {size} GiB for a device can fail unless it lies in huge pages"
        fix = (
            f"lower memory_gib below {_LARGE_SEGMENT_GIB}; or, from 0.35, "
            f"set vm.nr_hugepages to {pages} on each host and env.{_HUGE_PAGES} to 1"
        )
        findings.warning("kv_pool.huge_pages", message, fix)


def _check_variables(layout: Layout, service: Service, findings: Findings) -> None:
    members = layout.split.member_services if layout.split else list(map(layout.service.on, layout.service.hosts.names))
    seeds = {own.env.get(_SEED, _GUIDES_SEED if own.kv_pool else "random") for own in members}
    if (len(seeds) > 1 or "random" in seeds) and _SEED not in service.setup:
        message = f"the replicas do not have one {_SEED}, so none finds another's entries in the pool"
        (findings.error if service.kv_pool else findings.warning)("kv_pool.setting", message, "set it to 0 on all")
    if service.env.get(_FABRIC_MEMORY) == "1" and layout.leader.hardware == "a2":
        findings.error("kv_pool.setting", f"{_FABRIC_MEMORY} is for A3", f"set {_ROCE}=1 in its place")
    may_use_roce = service.env[_ROCE] == "1" if _ROCE in service.env else _is_set(_ROCE, service)
    if layout.leader.hardware == "a2" and service.version >= (0, 23, 0) and not may_use_roce:
        findings.warning("kv_pool.setting", f"on A2 the pool needs {_ROCE}=1", f"set it in env, without {_PCIE}")


def _is_set(variable: str, service: Service) -> bool:
    return variable in service.env or variable in " ".join([service.setup, *service.container.extra_args])
