"""Checks a FastDeploy replica: its sizes, its model, and options that clash or have no effect."""

from __future__ import annotations

from collections.abc import Iterator

from ....module_utils._findings import WARNING, Findings
from ..._inventory.service import Service
from ..._planner.layout import Layout
from ..._planner.model import attention_faults, divisors, usable_sizes
from ..._words import counted, listed
from .. import rule_table
from ..rule_table import BrokenRule, Check, JudgedMember, Rule
from . import splitwise

DEFAULT_CONTEXT = 2048
_SOURCE = "the development branch of FastDeploy, just after 2.1"
_DEFAULT_REQUESTS, _DEFAULT_BLOCK = 8, 64
# The default of --max-num-batched-tokens with chunked prefill, and with the paged scheduler.
_CHUNKED_BATCH, _PAGED_BATCH = 2048, 8192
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
    rule_table.report(rule_table.faults_of(JudgedMember(layout, service), _RULES), findings)
    if "," in (service.api_key or ""):
        message = "the API key holds a comma, at which FastDeploy would cut it in two"
        findings.refuse("value.invalid", message, "give one key without commas; a gateway takes several")


def _context(s: JudgedMember) -> int:
    return int(s.options.get("max-model-len", DEFAULT_CONTEXT))


def _partial_prefills(s: JudgedMember) -> int:
    return int(s.options.get("max-num-partial-prefills", 1))


def _has_ipv6_peers(s: JudgedMember) -> bool:
    return s.layout.leaves_its_host and any(":" in slot.host.address for slot in s.layout.slots)


def _attention(s: JudgedMember) -> Iterator[BrokenRule]:
    for code, message in attention_faults(s.tp, s.model):
        yield BrokenRule(code, message, f"use {usable_sizes(s.tp, s.model)}")


def _batch_size(s: JudgedMember) -> Iterator[BrokenRule]:
    context, requests = _context(s), s.options.get("max-num-seqs", _DEFAULT_REQUESTS)
    is_chunked = s.options.get("enable-chunked-prefill")
    is_paged = s.service.env.get("ENABLE_V1_KVCACHE_SCHEDULER", "0") != "0" or "ENABLE_V1_KVCACHE" in s.service.setup
    default = _CHUNKED_BATCH if is_chunked else _PAGED_BATCH if is_paged else context
    batch = s.options.get("max-num-batched-tokens") or default
    floors = {
        "--max-num-seqs": requests,
        "--block-size": s.options.get("block-size", _DEFAULT_BLOCK) if is_chunked else 0,
        "the unchunked --max-model-len": 0 if is_chunked or is_paged else context,
    }
    for what, floor in floors.items():
        if batch < floor:
            message = f"--max-num-batched-tokens {batch} is below {what} {floor}"
            yield BrokenRule("fastdeploy.batch", message, f"raise it to {floor}")
    if batch > context * requests:
        message = f"--max-num-batched-tokens {batch} is above --max-num-seqs {requests} x --max-model-len {context}"
        yield BrokenRule("fastdeploy.batch", message, f"lower it to {context * requests}")


def _switches(s: JudgedMember) -> Iterator[BrokenRule]:
    for switch, config in _TWICE.items():
        key = switch.replace("-", "_")
        if s.options.get(switch) and s.options.get(config, {}).get(key) is False:
            message = f"--{switch} is given, but --{config} sets {key} to false"
            yield BrokenRule("fastdeploy.feature", message, "keep one of them")
    for flag in filter(s.options.get, ("use-cudagraph", "enable-custom-all-reduce", "enable-logprob")):
        fix = "remove it, unless the image has ported it"
        yield BrokenRule("fastdeploy.cuda", f"--{flag} is built on CUDA", fix, WARNING)


def _unused_options(s: JudgedMember) -> Iterator[BrokenRule]:
    def unused(message: str, fix: str) -> BrokenRule:
        return BrokenRule("args.no_effect", message, fix, WARNING)

    scheduler = splitwise.scheduler(s.service)
    for flag, needed in _NEEDS.items():
        if s.options.get(flag) and not s.options.get(needed):
            yield unused(f"--{flag} has no effect without --{needed}", "add that, or remove it")
    for name, readers in _SCHEDULERS.items():
        if f"scheduler-{name}" in s.options and scheduler not in readers:
            message = f"--scheduler-{name} has no effect on the {scheduler} scheduler"
            yield unused(message, f"remove it; it is for --scheduler-name {listed(readers, 'or')}")
    for flag in ("cache-transfer-protocol", "pd-comm-port", "rdma-comm-ports"):
        if flag in s.options and s.service.role == "mixed":
            yield unused(f"--{flag} has no effect without prefill and decode", "remove it")


_RULES: tuple[Check[JudgedMember], ...] = (
    Rule(
        releases="all",
        when=lambda s: True,
        message="FastDeploy has released no image that serves LLMs on Ascend, so this must be one that you built",
        fix="try it by hand first, or use vllm or mindie",
        source="FastDeploy's installation guides",
        code="fastdeploy.image",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.service.task != "generate",
        message=lambda s: f"the task {s.service.task} is not supported with FastDeploy",
        fix="use vllm",
        source=_SOURCE,
        code="task.unavailable",
    ),
    Rule(
        releases="all",
        when=lambda s: s.service.executor in ("ray", "external"),
        message=lambda s: f"FastDeploy has no executor {s.service.executor}",
        fix="remove executor",
        source=_SOURCE,
        code="executor.unavailable",
    ),
    Rule(
        releases="all",
        when=_has_ipv6_peers,
        message="FastDeploy reaches its peers over IPv4 only",
        fix="set an IPv4 ascend_address",
        source=_SOURCE,
        code="host.address",
    ),
    # The model
    _attention,
    Rule(
        releases="all",
        when=lambda s: s.ep and s.model.is_dense,
        message="the model is dense, so it has no experts to spread",
        fix="remove ep",
        source=_SOURCE,
        code="parallel.ep",
    ),
    Rule(
        releases="all",
        when=lambda s: s.ep and (s.model.experts or 0) % s.layout.world,
        message=lambda s: f"the {s.model.experts} experts do not divide over {s.layout.world} devices",
        fix=lambda s: f"use {listed(divisors(s.model.experts or 1), 'or')} devices",
        source=_SOURCE,
        code="parallel.experts",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: 0 < (s.model.scaled_context_length or 0) < s.options.get("max-model-len", 0),
        message=lambda s: (
            f"--max-model-len {_context(s)} is beyond the model's {s.model.scaled_context_length}, "
            "and FastDeploy does not check it"
        ),
        fix=lambda s: f"use at most {s.model.scaled_context_length}",
        source=_SOURCE,
        code="fastdeploy.context",
        level=WARNING,
    ),
    # Data parallelism
    Rule(
        releases="up to 2.1",
        when=lambda s: s.dp > 1 and s.tp > 1,
        message=lambda s: f"before 2.2, FastDeploy cannot combine tp {s.tp} with dp {s.dp}",
        fix="set one to 1, or engine_version if the image is newer",
        source=_SOURCE,
        code="parallel.exclusive",
    ),
    Rule(
        releases="all",
        when=lambda s: s.dp > 1 and not s.ep,
        message="FastDeploy's dp is made for expert parallelism",
        fix="set ep: true, or run replicas in place of dp",
        source=_SOURCE,
        code="fastdeploy.data_parallel",
        level=WARNING,
    ),
    Rule(
        releases="all",
        when=lambda s: s.dp > 1 and s.ep and splitwise.scheduler(s.service) == "local",
        message="with the local scheduler, requests may reach only the first dp rank",
        fix="set --scheduler-name splitwise and --scheduler-host",
        source=_SOURCE,
        code="fastdeploy.data_parallel",
        level=WARNING,
    ),
    # Batches
    _batch_size,
    Rule(
        releases="all",
        when=lambda s: s.options.get("max-long-partial-prefills", 1) > _partial_prefills(s),
        message=lambda s: f"--max-long-partial-prefills is above --max-num-partial-prefills {_partial_prefills(s)}",
        fix=lambda s: f"lower it to {_partial_prefills(s)}",
        source=_SOURCE,
        code="fastdeploy.batch",
    ),
    Rule(
        releases="all",
        when=lambda s: _partial_prefills(s) > 1 and not s.options.get("enable-chunked-prefill"),
        message=lambda s: f"--max-num-partial-prefills {_partial_prefills(s)} needs chunked prefill",
        fix="add --enable-chunked-prefill",
        source=_SOURCE,
        code="fastdeploy.batch",
    ),
    Rule(
        releases="all",
        when=lambda s: _partial_prefills(s) > 1 and s.options.get("long-prefill-token-threshold", 0) >= _context(s),
        message=lambda s: f"--long-prefill-token-threshold is not below --max-model-len {_context(s)}",
        fix="lower it",
        source=_SOURCE,
        code="fastdeploy.batch",
    ),
    # Features
    Rule(
        releases="all",
        when=lambda s: s.options.get("enable-custom-all-reduce") and s.tp == 1,
        message="--enable-custom-all-reduce needs tp above 1",
        fix="remove it",
        source=_SOURCE,
        code="fastdeploy.feature",
    ),
    Rule(
        releases="all",
        when=lambda s: s.options.get("enable-mm") and s.options.get("guided-decoding-backend") == "xgrammar",
        message="guided decoding does not work with --enable-mm",
        fix="remove --guided-decoding-backend",
        source=_SOURCE,
        code="fastdeploy.feature",
    ),
    _switches,
    _unused_options,
    Rule(
        releases="all",
        when=lambda s: "innode-prefill-ports" in s.options,
        message="--innode-prefill-ports is left out: prefill and decode meet in Redis",
        fix="remove it",
        source=_SOURCE,
        code="args.no_effect",
        level=WARNING,
    ),
    Rule(
        releases="up to 2.3",
        when=lambda s: s.service.api_key,
        message="before 2.4, FastDeploy may ignore the API key and answer anybody",
        fix="use gateway.api_keys",
        source=_SOURCE,
        code="args.no_effect",
        level=WARNING,
    ),
)
