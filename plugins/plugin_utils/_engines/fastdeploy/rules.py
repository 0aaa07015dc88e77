"""Checks a FastDeploy replica: its sizes, its model, and options that clash or have no effect."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ....module_utils._findings import Findings
from ..._inventory.command_line import Options
from ..._inventory.service import Service
from ..._planner.layout import Layout
from ..._planner.model import attention_faults, divisors, usable_sizes
from ..._words import counted, listed
from . import flags, splitwise

DEFAULT_CONTEXT = 2048
_DEVICES_OF_A_HOST = 8
_REDIS = ("global", "splitwise")
# The schedulers that read each of these flags.
_SCHEDULERS = {
    "max-size": ("local",),
    **dict.fromkeys(("host", "port", "topic"), _REDIS),
    **dict.fromkeys(("db", "min-load-score", "load-shards-num"), ("global",)),
    **dict.fromkeys(("sync-period", "expire-period", "release-load-expire-period"), ("splitwise",)),
    **{f"{who}-{what}": ("splitwise",) for who in ("reader", "writer") for what in ("parallel", "batch-size")},
}
_NEEDS = {
    "swap-space": "enable-prefix-caching",
    "load-strategy": "dynamic-load-weight",
    "long-prefill-token-threshold": "enable-chunked-prefill",
    "guided-decoding-disable-any-whitespace": "guided-decoding-backend",
}
# A switch, and the JSON that may say the same.
_TWICE = {"use-cudagraph": "graph-optimization-config", "enable-early-stop": "early-stop-config"}


def check_sizes(sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
    """Warns of a device count that FastDeploy does not expect. It is no error, since an image may be patched."""
    if per_node > _DEVICES_OF_A_HOST or (nodes > 1 and per_node != _DEVICES_OF_A_HOST):
        message = (
            f"FastDeploy fills each host with {_DEVICES_OF_A_HOST} devices before it takes another, "
            f"and a replica has {per_node} on each of {counted(nodes, 'host')}"
        )
        fix = f"use up to {_DEVICES_OF_A_HOST} on one host or exactly that on several, unless the image is patched"
        findings.warning("fastdeploy.devices", message, fix)


def check_member(layout: Layout, service: Service, findings: Findings) -> None:
    message = "FastDeploy has released no image that serves LLMs on Ascend, so this must be one that you built"
    findings.warning("fastdeploy.image", message, "try it by hand first, or use vllm or mindie")
    _check_keys(layout, service, findings)
    _check_model(layout, service, findings)
    _check_data_parallel(layout.sizes, service, findings)
    for message, fix in _batch_faults(service):
        findings.error("fastdeploy.batch", message, fix)
    for message, fix in _feature_faults(layout.sizes["tp"], service.options):
        findings.error("fastdeploy.feature", message, fix)
    for message, fix in _unused_options(service):
        findings.warning("args.no_effect", message, fix)
    for flag in filter(service.options.get, ("use-cudagraph", "enable-custom-all-reduce", "enable-logprob")):
        findings.warning("fastdeploy.cuda", f"--{flag} is built on CUDA", "remove it, unless the image has ported it")


def _check_keys(layout: Layout, service: Service, findings: Findings) -> None:
    if service.task != "generate":
        findings.error("task.unavailable", f"the task {service.task} is not supported with FastDeploy", "use vllm")
    if service.executor in ("ray", "external"):
        findings.error("executor.unavailable", f"FastDeploy has no executor {service.executor}", "remove executor")
    if (layout.nodes > 1 or layout.split) and any(":" in slot.host.address for slot in layout.slots):
        findings.error("host.address", "FastDeploy reaches its peers over IPv4 only", "set an IPv4 ascend_address")
    if "," in (service.api_key or ""):
        message = "the API key holds a comma, at which FastDeploy would cut it in two"
        findings.refuse("value.invalid", message, "give one key without commas; a gateway takes several")


def _check_model(layout: Layout, service: Service, findings: Findings) -> None:
    model, tp = layout.model, layout.sizes["tp"]
    for code, message in attention_faults(tp, model):
        findings.error(code, message, f"use {usable_sizes(tp, model)}")
    if layout.sizes["ep"] and model.is_dense:
        findings.error("parallel.ep", "the model is dense, so it has no experts to spread", "remove ep")
    elif layout.sizes["ep"] and (model.experts or 0) % layout.world:
        message = f"the {model.experts} experts do not divide over {layout.world} devices"
        findings.warning("parallel.experts", message, f"use {listed(divisors(model.experts or 1), 'or')} devices")
    context, limit = service.options.get("max-model-len", 0), model.scaled_context_length
    if limit and context > limit:
        message = f"--max-model-len {context} is beyond the model's {limit}, and FastDeploy does not check it"
        findings.warning("fastdeploy.context", message, f"use at most {limit}")


def _check_data_parallel(sizes: Mapping[str, int], service: Service, findings: Findings) -> None:
    if sizes["dp"] > 1 and sizes["tp"] > 1 and service.version < flags.NEXT_VERSION:
        message = f"before 2.2, FastDeploy cannot combine tp {sizes['tp']} with dp {sizes['dp']}"
        findings.error("parallel.exclusive", message, "set one to 1, or engine_version if the image is newer")
    if sizes["dp"] > 1 and not sizes["ep"]:
        message = "FastDeploy's dp is made for expert parallelism"
        findings.warning("fastdeploy.data_parallel", message, "set ep: true, or run replicas in place of dp")
    elif sizes["dp"] > 1 and splitwise.scheduler(service) == "local":
        message = "with the local scheduler, requests may reach only the first dp rank"
        findings.warning("fastdeploy.data_parallel", message, "set --scheduler-name splitwise and --scheduler-host")


def _batch_faults(service: Service) -> Iterator[tuple[str, str]]:
    get = service.options.get
    context, requests = get("max-model-len", DEFAULT_CONTEXT), get("max-num-seqs", 8)
    chunked, partial = get("enable-chunked-prefill"), get("max-num-partial-prefills", 1)
    paged = service.env.get("ENABLE_V1_KVCACHE_SCHEDULER", "0") != "0" or "ENABLE_V1_KVCACHE" in service.setup
    batch = get("max-num-batched-tokens") or (2048 if chunked else 8192 if paged else context)
    floors = {
        "--max-num-seqs": requests,
        "--block-size": get("block-size", 64) if chunked else 0,
        "the unchunked --max-model-len": 0 if chunked or paged else context,
    }
    for what, floor in floors.items():
        if batch < floor:
            yield f"--max-num-batched-tokens {batch} is below {what} {floor}", f"raise it to {floor}"
    if batch > context * requests:
        message = f"--max-num-batched-tokens {batch} is above --max-num-seqs {requests} x --max-model-len {context}"
        yield message, f"lower it to {context * requests}"
    if get("max-long-partial-prefills", 1) > partial:
        yield f"--max-long-partial-prefills is above --max-num-partial-prefills {partial}", f"lower it to {partial}"
    if partial > 1 and not chunked:
        yield f"--max-num-partial-prefills {partial} needs chunked prefill", "add --enable-chunked-prefill"
    if partial > 1 and get("long-prefill-token-threshold", 0) >= context:
        yield f"--long-prefill-token-threshold is not below --max-model-len {context}", "lower it"


def _feature_faults(tp: int, options: Options) -> Iterator[tuple[str, str]]:
    if options.get("enable-custom-all-reduce") and tp == 1:
        yield "--enable-custom-all-reduce needs tp above 1", "remove it"
    if options.get("enable-mm") and options.get("guided-decoding-backend") == "xgrammar":
        yield "guided decoding does not work with --enable-mm", "remove --guided-decoding-backend"
    for switch, config in _TWICE.items():
        key = switch.replace("-", "_")
        if options.get(switch) and options.get(config, {}).get(key) is False:
            yield f"--{switch} is given, but --{config} sets {key} to false", "keep one of them"


def _unused_options(service: Service) -> Iterator[tuple[str, str]]:
    options, scheduler = service.options, splitwise.scheduler(service)
    for flag, needed in _NEEDS.items():
        if options.get(flag) and not options.get(needed):
            yield f"--{flag} has no effect without --{needed}", "add that, or remove it"
    for name, readers in _SCHEDULERS.items():
        if f"scheduler-{name}" in options and scheduler not in readers:
            message = f"--scheduler-{name} has no effect on the {scheduler} scheduler"
            yield message, f"remove it; it is for --scheduler-name {listed(readers, 'or')}"
    for flag in ("cache-transfer-protocol", "pd-comm-port", "rdma-comm-ports"):
        if flag in options and service.role == "mixed":
            yield f"--{flag} has no effect without prefill and decode", "remove it"
    if "innode-prefill-ports" in options:
        yield "--innode-prefill-ports is left out: prefill and decode meet in Redis", "remove it"
    if service.api_key and service.version < (2, 4, 0):
        yield "before 2.4, FastDeploy may ignore the API key and answer anybody", "use gateway.api_keys"
