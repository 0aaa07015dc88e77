"""Builds the command line and the environment of one `vllm serve`."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.command_line import Options
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.layout import Layout, Slot
from .. import reading
from ..flag_table import TOGGLE, VALUE
from ..spelling import Computed, arguments, as_word, resolve_flags, with_value
from ..variables import address_variables, hccl_defaults, socket_variables, variables, visible_devices
from .flags import MORE_NAMES, PORT_FLAGS, REPEATABLE_FLAGS, SIZE_FLAGS, TABLE
from .modes import Mode, local_ranks

DEFAULTS = {"OMP_PROC_BIND": "false", "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
# A large model takes longer to load than vLLM waits for its engines, and hosts finish at different times.
DEFAULTS_FOR_SEVERAL_DEVICES = {"VLLM_ENGINE_READY_TIMEOUT_S": "3600", "HCCL_CONNECT_TIMEOUT": "1200"}

_LAYOUT = "parallel, nodes and executor"


def rendezvous_ports(layout: Layout, mode: Mode) -> dict[str, int]:
    """Returns, by flag, the ports that the leader binds in this mode."""
    used = (layout.sizes["dp"] > 1 and mode is not Mode.SINGLE, mode is Mode.NODES)
    return {flag: layout.flag_port(flag, number) for number, flag in enumerate(PORT_FLAGS) if used[number]}


def argv(layout: Layout, mode: Mode, node: int, local_rank: int, findings: Findings) -> list[str]:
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
    planned.update(resolve_flags(computed, service.options, findings))
    planned.update(rendezvous_ports(layout, mode))
    _add_task(service, own, findings)
    if slot.host.hardware == "310p":
        own.setdefault("dtype", "float16")
    for name, value in own.items():
        if isinstance(value, str) and re.match(r"\$[{A-Za-z_]|~/", value):
            reading.warn_of_unfilled(name, value, findings)
    if "config" in own:
        reading.warn_of_config_file(findings)
    return ["vllm", "serve", service.model, *arguments(planned, own, _words, service.version)]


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


def _add_task(service: Service, options: Options, findings: Findings) -> None:
    if service.task == "generate":
        if options.get("runner") == "pooling":
            findings.refuse("args.conflict", "task is generate, but --runner is pooling", "keep one of them")
    elif options.get("runner") == "generate":
        findings.refuse("args.conflict", f"task is {service.task}, but --runner is generate", "keep one of them")
    elif not TABLE.has("runner", service.version):
        options["task"] = "embed" if service.task == "embed" else "score"
    else:
        options.setdefault("runner", "pooling")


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


def env(layout: Layout, mode: Mode, slot: Slot, local_rank: int, findings: Findings) -> dict[str, str]:
    service, visible = layout.service.on(slot.host.name), layout.logical_ids(slot)
    if mode is Mode.EXTERNAL:
        visible = visible[local_rank * layout.rank_size :][: layout.rank_size]
    defaults = {**DEFAULTS, **hccl_defaults(layout), **(DEFAULTS_FOR_SEVERAL_DEVICES if layout.world > 1 else {})}
    # Left to itself vLLM takes the default route's address, and an air-gapped host may have no such route.
    computed = {**visible_devices(visible), **address_variables(slot, "VLLM_HOST_IP")}
    if layout.nodes > 1 or mode is Mode.EXTERNAL or layout.split:
        computed.update(address_variables(slot, "HCCL_IF_IP"))
        computed.update(socket_variables(slot, "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    elif service.env.get("HCCL_IF_IP") in slot.host.device_ips.values():
        findings.error("host.address", "HCCL_IF_IP is an NPU's address, and HCCL needs the host's own", "remove it")
    if mode is Mode.RAY:
        computed["RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES"] = Computed(1, "executor: ray")
        if layout.sizes["dp"] > 1 and layout.rank_size > layout.per_node:
            defaults["VLLM_RAY_DP_PACK_STRATEGY"] = "span"
    return variables(service, defaults, computed, findings)
