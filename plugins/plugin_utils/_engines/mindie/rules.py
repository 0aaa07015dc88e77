"""Checks a MindIE replica's sizes, container and hosts, and prefill and decode against each other."""

from __future__ import annotations

import re
from collections import Counter

from ....module_utils._findings import Findings
from ..._inventory import addresses
from ..._inventory.access import ANY_CALLER
from ..._planner.layout import Layout, Split
from ..._planner.model import divisors
from ..._words import id_ranges, listed
from . import config_rules, daemons, motor_config
from .config import config_of
from .plugins import SPECULATION_PLUGINS, plugins_in
from .sections import DEPLOY, MODEL, SCHEDULE, Config, sections

_MOST_NODES = 60
_MOST_DEVICES_PER_NODE = 32
_MOST_RANKS = 512

_MOST_DOCUMENTED_NODES = 4

_MOST_SERVERS = 96
_MOST_TP = 16


def check_sizes(sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
    """Checks the parallel sizes as MindIE's workers do. None of their rules asks for a power of two."""
    world = nodes * per_node
    # MindIE would default moe_tp to tp, which breaks its own rule whenever dp or cp is above 1.
    sizes.setdefault("moe_tp", sizes["tp"] if sizes["pp"] > 1 else max(world // sizes["moe_ep"], 1))
    if nodes > 1 and (nodes > _MOST_NODES or per_node > _MOST_DEVICES_PER_NODE or world > _MOST_RANKS):
        limits = f"{_MOST_NODES} hosts, {_MOST_DEVICES_PER_NODE} devices a host and {_MOST_RANKS} in all"
        message = f"{nodes} hosts with {per_node} devices each pass MindIE's limits of {limits}"
        findings.error("parallel.too_large", message, "run several smaller replicas")
    for first, second in (("pp", "dp"), ("pp", "cp"), ("dp", "cp")):
        if sizes[first] > 1 and sizes[second] > 1:
            message = f"MindIE cannot combine {first} {sizes[first]} with {second} {sizes[second]}"
            findings.error("parallel.exclusive", message, f"set {first} or {second} to 1")
    if sizes["pp"] == 1:
        _check_groups(sizes, world, per_node, findings)


def _check_groups(sizes: dict[str, int], world: int, per_node: int, findings: Findings) -> None:
    group_sizes = [size for size in divisors(world) if size <= per_node or size == world]
    for key in ("tp", "moe_tp"):
        if per_node < sizes[key] != world:
            message = f"{key} {sizes[key]} is more than one host's {per_node} devices, but not all {world}"
            findings.error("parallel.spans_hosts", message, f"use {key} {listed(group_sizes, 'or')}")
    moe_tp, moe_ep = sizes["moe_tp"], sizes["moe_ep"]
    if moe_tp * moe_ep != world:
        message = (
            f"moe_tp {moe_tp} x moe_ep {moe_ep} is not the {world} devices of a replica, as even a dense model needs"
        )
        pairs = (f"{size} x {world // size}" for size in group_sizes)
        findings.error("parallel.moe", message, f"use moe_tp x moe_ep of {listed(pairs, 'or')}")
    if sizes["sp"] not in (1, sizes["tp"]):
        findings.error("parallel.sp", f"sp {sizes['sp']} is neither 1 nor tp", f"use sp 1 or {sizes['tp']}")


def check_replica(layout: Layout, findings: Findings) -> None:
    service = layout.service
    if service.executor not in (None, "mp") and not (daemons.is_side(layout) and service.executor == "external"):
        findings.error("executor.unavailable", f"MindIE has no executor {service.executor} here", "remove executor")
    arguments = " ".join(service.container.extra_args)
    if re.search(r"--ipc[ =](host|container:)|/dev/shm", arguments) or any(
        "/dev/shm" in mount.split(":")[1] for mount in service.container.mounts
    ):
        message = "MindIE's set_env.sh deletes everything in /dev/shm, which this container would share"
        findings.error("mindie.shared_shm", message, "keep IPC private, and raise container.shm_size instead")
    if re.search(r":1\.0\.RC\d", service.image, re.IGNORECASE) and service.version < (2, 0, 0):
        message = "the release candidates of MindIE 1.0 lay config.json out in another way than is written here"
        findings.warning("mindie.undocumented", message, "use 1.0.0 or later")
    if layout.nodes > 1 or daemons.is_side(layout):
        _check_addresses(layout, findings)
    if layout.nodes > 1:
        _check_across_hosts(layout, findings)


def _check_addresses(layout: Layout, findings: Findings) -> None:
    if unknown := [slot.host.name for slot in layout.slots if not slot.host.has_address]:
        message = "MindIE's rank table needs the host's address"
        findings.about(hosts=unknown).refuse("host.address", message, "set ascend_address")


def _check_across_hosts(layout: Layout, findings: Findings) -> None:
    if any(layout.service.on(host).options != layout.leader_service.options for host in layout.hosts):
        message = "host_overrides gives the members of one replica different options, which MindIE cannot reconcile"
        findings.error("replica.mixed_overrides", message, "override them for all hosts of the replica")
    if layout.nodes > _MOST_DOCUMENTED_NODES and not daemons.is_side(layout):
        message = f"the vendor supports replicas of at most {_MOST_DOCUMENTED_NODES} hosts, and this has {layout.nodes}"
        findings.warning("mindie.undocumented", message, "run smaller replicas, or put prefill and decode apart")
    listen = layout.service.listen
    if listen and listen != layout.leader.address and not daemons.is_side(layout):
        report = findings.warning if addresses.is_wildcard(listen) else findings.error
        message = f"listen is {listen}, but across hosts MindIE listens on the leader's address in the rank table"
        report("mindie.listen", message, "remove listen; ascend_address chooses the address")
    for slot in layout.slots:
        if tuple(layout.logical_ids(slot)) != slot.devices:
            message = (
                f"across hosts MindIE takes its devices from the rank table ({id_ranges(slot.devices)}), "
                f"while the container counts them as {id_ranges(layout.logical_ids(slot))}; this may fail"
            )
            on_host = findings.about(hosts=[slot.host.name])
            on_host.warning("mindie.device_numbering", message, "start from device 0, or set container.privileged")


def check_side(layout: Layout, findings: Findings) -> None:
    if layout.leader.hardware == "310p":
        findings.error("mindie.split", "310P cards have no network to send a KV cache over", "use A2 or A3")
    if daemons.asks_for_distribution(layout) and not daemons.is_distributed(layout):
        message = "a daemon for each dp rank needs every rank to lie within one host"
        findings.refuse("executor.unavailable", message, "raise dp, or use executor: mp")
    if layout.sizes["pp"] > 1:
        findings.error("mindie.split", "MindIE's controller knows no pipeline parallelism", "remove pp")
    if layout.sizes["tp"] > _MOST_TP:
        message = f"tp {layout.sizes['tp']} is above the {_MOST_TP} that MindIE's controller takes"
        findings.error("mindie.split", message, "use dp or cp for the rest")


def check_split(split: Split, findings: Findings) -> None:
    _check_keys(split, findings)
    _check_table(split, findings)
    configs = [config_of(split.prefill[0]), config_of(split.decode[0])]
    _check_caches(split, configs, findings)
    _check_roles(split, configs, findings)
    if ANY_CALLER in split.router[0].service.allow_from:
        message = "with allow_from: any, anyone can stop a server through /stopService on its management port"
        findings.warning("mindie.management_exposed", message, "remove allow_from, or list the callers in it")


def _check_keys(split: Split, findings: Findings) -> None:
    router = split.router[0].service
    if router.connector:
        message = f"connector is {router.connector}, but MindIE has only its own KV transfer"
        findings.refuse("key.unsupported", message, "remove connector")
    if router.router_args:
        findings.refuse("key.unsupported", "MindIE's coordinator takes no options", "remove router.args")
    if len(split.router) > 1:
        message = f"router.hosts has {len(split.router)} hosts, whose controllers would each give out the roles"
        findings.refuse("mindie.split", message, "name one host")
    config_rules.check_api_port(split.router[0].port, findings)
    _check_addresses(split.router[0], findings)


def _check_table(split: Split, findings: Findings) -> None:
    layouts = split.replicas
    if len(layouts) > _MOST_SERVERS:
        message = f"{len(layouts)} replicas are more than the {_MOST_SERVERS} that MindIE's controller takes"
        findings.error("parallel.too_large", message, "split the service in two")
    hosts = Counter(host for layout in layouts if daemons.is_distributed(layout) for host in layout.hosts)
    if shared := [host for host, count in hosts.items() if count > 1]:
        message = "two replicas with a daemon for each dp rank share a host, where the controller expects only one"
        findings.about(hosts=shared).refuse("mindie.split", message, "give each whole hosts, or use executor: mp")
    families = sorted({layout.leader.hardware for layout in layouts if layout.in_service})
    if len(families) > 1:
        message = f"the vendor documents one machine type for both sides, and these are {listed(families)}"
        findings.warning("mindie.split_undocumented", message, "use like hosts")


def _check_caches(split: Split, configs: list[Config], findings: Findings) -> None:
    prefill, decode = map(sections, configs)
    for section, key in ((SCHEDULE, "cacheBlockSize"), (MODEL, "modelName")):
        if prefill[section][key] != decode[section][key]:
            message = f"{key} is {prefill[section][key]} for prefill and {decode[section][key]} for decode"
            findings.error("mindie.split", message, "give it once, for both")
    longest = min(prefill[DEPLOY]["maxInputTokenLen"], prefill[DEPLOY]["maxSeqLen"])
    if longest > decode[DEPLOY]["maxSeqLen"]:
        message = f"prefill takes inputs of {longest} tokens, and decode's max-seq-len is {decode[DEPLOY]['maxSeqLen']}"
        findings.warning("mindie.lengths", message, "raise it, or lower prefill's max-input-token-len")
    plugins = sorted({plugin for config in configs for plugin in plugins_in(config)})
    basic = not motor_config.has_group_per_replica(split)
    if unlisted := [plugin for plugin in plugins if basic or plugin in SPECULATION_PLUGINS]:
        message = f"the vendor does not document {listed(unlisted)} for this kind of prefill and decode"
        findings.warning("mindie.split_undocumented", message, "remove it, unless your model's guide has it")


def _check_roles(split: Split, configs: list[Config], findings: Findings) -> None:
    prefill, decode = split.prefill[0], split.decode[0]
    if prefill.nodes != decode.nodes or motor_config.has_dp_daemons(split):
        return  # Each replica gets its planned role. Otherwise the controller assigns the roles by a ratio.
    message = (
        f"MindIE picks the roles itself: it is asked for {len(split.prefill)} prefill and {len(split.decode)} decode, "
        "and any replica may get either"
    )
    ours, theirs = (sections(config) for config in configs)
    if dict(prefill.sizes) != dict(decode.sizes):
        fix = "give both sides the same parallel and number of devices, or different numbers of hosts"
        findings.error("mindie.split", "the sides differ in size, but MindIE picks the roles itself", fix)
    elif any(ours[section] != theirs[section] for section in (DEPLOY, SCHEDULE)):
        message += ", though their options differ"
    findings.warning("mindie.roles", message, "keep both sides alike, or give them different numbers of hosts")
