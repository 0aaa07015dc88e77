"""The command line and the variables of one `vllm serve`."""

from __future__ import annotations

import re
from typing import Any

from ....module_utils._findings import Findings
from ..._inventory.command_line import shell_variable
from ..._inventory.service import Service
from ..._planner.layout import Layout, Slot
from ..._words import shown
from ..variables import Computed, hccl_defaults, socket_variables, variables
from .flags import ABSENT, kind
from .modes import Mode, local_ranks, rank_size
from .options import MORE_NAMES, PORT_FLAGS, SIZE_FLAGS, words

DEFAULTS = {"OMP_PROC_BIND": "false", "PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
# A large model takes longer to load than vLLM waits for its engines, and hosts finish at different times.
DEFAULTS_FOR_SEVERAL_DEVICES = {"VLLM_ENGINE_READY_TIMEOUT_S": "3600", "HCCL_CONNECT_TIMEOUT": "1200"}

_LAYOUT = "parallel, nodes and executor"


def rendezvous_port(layout: Layout, flag: str) -> int:
    given = layout.service.on(layout.leader.name).options.get(flag)
    return given + layout.distance if given else layout.internal_port(PORT_FLAGS.index(flag))


def rendezvous_flags(layout: Layout, mode: Mode) -> list[str]:
    """The port flags that this mode binds on the leader."""
    needs_rpc = layout.sizes["dp"] > 1 and mode is not Mode.SINGLE
    return [flag for flag, used in zip(PORT_FLAGS, (needs_rpc, mode is Mode.NODES)) if used]


def is_headless(mode: Mode, node: int) -> bool:
    return node > 0 and mode in (Mode.DATA_PARALLEL, Mode.NODES)


def argv(layout: Layout, mode: Mode, node: int, local_rank: int, findings: Findings) -> list[str]:
    slot = layout.slots[node]
    service = layout.service.on(slot.host.name)
    own = {name: value for name, value in service.options.items() if name not in PORT_FLAGS}
    planned: dict[str, Any] = {"served-model-name": [service.served_name, *own.pop(MORE_NAMES, ())]}
    if is_headless(mode, node):
        own.pop("api-server-count", None)  # vLLM refuses it where there is no API server.
    else:
        planned.update(host=layout.listen(slot), port=layout.port + local_rank)
    planned.update({flag: size for key, flag in SIZE_FLAGS.items() if (size := layout.sizes[key]) > 1 or key == "tp"})
    planned["enable-expert-parallel"] = layout.sizes["ep"] or None
    planned["distributed-executor-backend"] = {Mode.NODES: "mp", Mode.RAY: "ray", Mode.EXTERNAL: None}.get(
        mode, service.executor
    )
    for name, computed in _computed_flags(layout, mode, node, local_rank).items():
        given = own.pop(name, None)
        if given is not None and not shell_variable(given):
            computed.check(f"--{name}", given, findings)
        planned[name] = computed.value if computed.is_set else None
    planned.update({flag: rendezvous_port(layout, flag) for flag in rendezvous_flags(layout, mode)})
    _add_task(service, own, findings)
    if slot.host.hardware == "310p":
        own.setdefault("dtype", "float16")
    _warn_of_what_is_unseen(own, findings)
    # In a fixed order, so that reordering `args` restarts nothing.
    options = [*((name, value) for name, value in planned.items() if value is not None), *sorted(own.items())]
    return [
        "vllm",
        "serve",
        service.model,
        *(word for name, value in options for word in words(name, value, service.version)),
    ]


def _add_task(service: Service, options: dict[str, Any], findings: Findings) -> None:
    if service.task == "generate":
        if options.get("runner") == "pooling":
            findings.refuse("args.conflict", "task is generate, but --runner is pooling", "keep one of them")
    elif options.get("runner") == "generate":
        findings.refuse("args.conflict", f"task is {service.task}, but --runner is generate", "keep one of them")
    elif kind("runner", service.version) == ABSENT:
        options["task"] = "embed" if service.task == "embed" else "score"
    else:
        options.setdefault("runner", "pooling")


def _computed_flags(layout: Layout, mode: Mode, node: int, local_rank: int) -> dict[str, Computed]:
    leader, local = layout.leader.address, local_ranks(layout)
    external, nodes = mode is Mode.EXTERNAL, mode is Mode.NODES
    ray_dp = mode is Mode.RAY and layout.sizes["dp"] > 1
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
        "headless": Computed(is_headless(mode, node), _LAYOUT, is_headless(mode, node)),
    }


def _warn_of_what_is_unseen(options: dict[str, Any], findings: Findings) -> None:
    for name, value in options.items():
        if isinstance(value, str) and re.match(r"\$[{A-Za-z_]|~/", value):
            message = f"--{name} is passed on as the text {shown(value)}: no shell fills it in"
            findings.warning("args.shell_variable", message, "write the value; a plain $NAME is also looked up in env")
    if "config" in options:
        message = "the options in the file of --config are not checked, and may undo the plan"
        findings.warning("args.config_file", message, "write them in args")


def env(layout: Layout, mode: Mode, slot: Slot, local_rank: int, findings: Findings) -> dict[str, str]:
    visible = layout.logical_ids(slot)
    if mode is Mode.EXTERNAL:
        visible = visible[local_rank * rank_size(layout) :][: rank_size(layout)]
    defaults = {**DEFAULTS, **hccl_defaults(layout), **(DEFAULTS_FOR_SEVERAL_DEVICES if layout.world > 1 else {})}
    computed = {
        "ASCEND_RT_VISIBLE_DEVICES": Computed(
            ",".join(map(str, visible)), "devices, which the container counts from 0"
        ),
        # Left to itself vLLM takes the default route's address, and an air-gapped host may have no such route.
        "VLLM_HOST_IP": Computed(slot.host.address, "ascend_address"),
    }
    if layout.nodes > 1 or mode is Mode.EXTERNAL or layout.split:
        computed["HCCL_IF_IP"] = Computed(slot.host.address, "ascend_address")
        computed.update(socket_variables(slot, "GLOO_SOCKET_IFNAME", "TP_SOCKET_IFNAME", "HCCL_SOCKET_IFNAME"))
    if mode is Mode.RAY:
        computed["RAY_EXPERIMENTAL_NOSET_ASCEND_RT_VISIBLE_DEVICES"] = Computed(1, "executor: ray")
        if layout.sizes["dp"] > 1 and rank_size(layout) > layout.per_node:
            defaults["VLLM_RAY_DP_PACK_STRATEGY"] = "span"
    return variables(layout.service.on(slot.host.name), defaults, computed, findings)
