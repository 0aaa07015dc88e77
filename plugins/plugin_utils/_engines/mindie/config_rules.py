"""Checks a finished config.json for what MindIE refuses, or the vendor advises against."""

from __future__ import annotations

import re

from ....module_utils._findings import Findings
from ..._inventory import addresses, values
from ..._inventory.values import Version
from ..._planner.layout import Layout
from . import daemons
from .sections import BACKEND, DEPLOY, MODEL, SCHEDULE, SERVER, Config, nested, sections

_KV_POOLS = ("", "unifiedcache", "mooncake", "memcache")


def check(config: Config, layout: Layout, version: Version, findings: Findings) -> None:
    parts = sections(config)
    _check_names(parts[MODEL], findings)
    _check_ports(parts[SERVER], findings)
    _check_server(config, layout, version, findings)
    _check_batches(parts, version, findings)
    _check_lengths(parts, version, findings)
    _check_backends(parts, version, findings)
    _check_advice(parts, layout, findings)
    _check_model_parallelism(parts[MODEL], layout, findings)


def _check_names(model: Config, findings: Findings) -> None:
    name = model["modelName"]
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,254}[A-Za-z0-9])?", name):
        fix = "set served_name to letters, digits, dots, - and _, with no / and a letter or digit at each end"
        findings.error("mindie.model_name", f"MindIE refuses the model name {name!r}", fix)
    check_path(model["modelWeightPath"], findings)


def check_path(path: str, findings: Findings) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_./-]+", path) or ".." in path or path.count("/") > 32:
        fix = "keep the weights on a path of letters, digits, dots, - and _, at most 32 deep"
        findings.error("mindie.model_path", f"MindIE refuses the path {path!r}", fix)


def check_api_port(port: int, findings: Findings) -> None:
    if port < 1024:
        findings.error("port.range", f"MindIE refuses port {port}", "use 1024 or above")


def _check_ports(server: Config, findings: Findings) -> None:
    check_api_port(server["port"], findings)
    listeners = (server["ipAddress"], server["managementIpAddress"])
    if any(map(addresses.is_wildcard, listeners)) and not server["allowAllZeroIpListening"]:
        findings.error("mindie.listen", "a wildcard address needs allowAllZeroIpListening", "use the key listen")
    if len(set(listeners)) == 1 and server["port"] == server["metricsPort"] != server["managementPort"]:
        findings.error("port.conflict", "on one address, metricsPort cannot be port alone", "give it a port of its own")
    if len(set(listeners)) > 1 and server["port"] in (server["managementPort"], server["metricsPort"]):
        message = f"listeners on two addresses share port {server['port']}, which MindIE wants free on all addresses"
        findings.warning("mindie.undocumented", message, "give managementPort and metricsPort their own numbers")
    if not addresses.is_loopback(server["managementIpAddress"]) and server["inferMode"] != "dmi":
        message = f"anyone who reaches {server['managementIpAddress']} can stop the engine through /stopService"
        findings.warning(
            "mindie.management_exposed", message, "remove managementIpAddress, or list the callers in allow_from"
        )


def _check_server(config: Config, layout: Layout, version: Version, findings: Findings) -> None:
    server = config[SERVER]
    if server.get("layerwiseDisaggregated") and daemons.needs_rank_table(layout):
        message = "layerwiseDisaggregated excludes a replica across hosts, and a daemon for each dp rank"
        findings.error("args.conflict", message, "remove it from mindie_config")
    if layout.nodes > 1 and server["ipAddress"] not in (slot.host.address for slot in layout.slots):
        message = "mindie_config's ipAddress has no effect across hosts, where the rank table's address wins"
        findings.warning("args.no_effect", message, "remove it; ascend_address chooses the address")
    for name in (name for name in ("token-timeout", "e2e-timeout") if name in layout.service.options):
        if version < (2, 0, 0):
            findings.warning("args.no_effect", f"--{name} has no effect before MindIE 2.0", "use a newer image")
        elif config["EnableDynamicAdjustTimeoutConfig"]:
            message = f"--{name} has no effect with EnableDynamicAdjustTimeoutConfig, which sets it to its maximum"
            findings.warning("args.no_effect", message, "keep one")


def _check_batches(parts: dict[str, Config], version: Version, findings: Findings) -> None:
    schedule = parts[SCHEDULE]
    batch = schedule["maxBatchSize"]
    if batch > 5000 and version < (3, 0, 0):
        findings.error("mindie.batch_size", f"max-batch-size {batch} needs MindIE 3.0", "use at most 5000")
    for key in ("maxPrefillBatchSize", "maxPreemptCount", "maxN"):
        if schedule.get(key, 0) > batch:
            message = f"{key} {schedule[key]} is above max-batch-size {batch}"
            findings.error("mindie.batch_size", message, f"use at most {batch}, or raise max-batch-size")
    partial = schedule.get("maxNumPartialPrefills", 64)
    if schedule.get("maxLongPartialPrefills", 0) > partial:
        message = f"maxLongPartialPrefills {schedule['maxLongPartialPrefills']} is above maxNumPartialPrefills"
        findings.error("mindie.batch_size", message, f"use at most {partial}")
    if schedule["maxPreemptCount"] and not parts[MODEL]["cpuMemSize"]:
        findings.error("mindie.preemption", "max-preempt-count needs host memory to swap to", "set cpu-mem-size")
    for key in ("cacheBlockSize", "splitChunkTokens"):
        if schedule.get(key, 0) % 16:
            message = f"{key} is {schedule[key]}, and the vendor asks for a multiple of 16"
            findings.warning("mindie.block_size", message, f"use {schedule[key] // 16 * 16 or 16}")
    if schedule.get("bufferResponseEnabled") and not {"prefillExpectedTime", "decodeExpectedTime"} <= schedule.keys():
        fix = "set prefill-expected-time-ms and decode-expected-time-ms"
        findings.error("mindie.buffer_response", "enable-buffer-response needs both expected times", fix)


def _check_lengths(parts: dict[str, Config], version: Version, findings: Findings) -> None:
    deploy, schedule = parts[DEPLOY], parts[SCHEDULE]
    prefill, longest_input = schedule["maxPrefillTokens"], deploy["maxInputTokenLen"]
    if prefill < longest_input and not (schedule["templateType"] == "Mix" and version >= (3, 0, 0)):
        message = f"max-prefill-tokens {prefill} is below max-input-token-len {longest_input}"
        findings.error("mindie.prefill_tokens", message, f"raise it to {longest_input}, or shorten the input")
    if schedule.get("prefillChunkSize", 0) > prefill:
        message = f"prefillChunkSize {schedule['prefillChunkSize']} is above max-prefill-tokens {prefill}"
        findings.warning("mindie.lengths", message, f"use at most {prefill}")
    if values.is_int(deploy["truncation"]) and version < (3, 0, 0):
        findings.error(
            "value.invalid", "before MindIE 3.0, truncation is true or false", "write true or false in mindie_config"
        )
    for name, value in (("max-input-token-len", longest_input), ("max-iter-times", schedule["maxIterTimes"])):
        if value > deploy["maxSeqLen"]:
            message = f"{name} {value} is above max-seq-len {deploy['maxSeqLen']}, which limits it"
            findings.warning("mindie.lengths", message, "raise max-seq-len")


def _check_backends(parts: dict[str, Config], version: Version, findings: Findings) -> None:
    pool = parts[BACKEND].get("kvPoolConfig", {}).get("backend", "")
    if pool not in _KV_POOLS:
        findings.error("mindie.backend", f"the KV pool backend {pool!r} is unknown", f"use {', '.join(_KV_POOLS[1:])}")
    for name in (pool, parts[MODEL]["backendType"]):
        if name in ("memcache", "torch") and version < (3, 0, 0):
            findings.error("mindie.backend", f"the backend {name} needs MindIE 3.0", "use a 3.0 image")


def _check_advice(parts: dict[str, Config], layout: Layout, findings: Findings) -> None:
    schedule = parts[SCHEDULE]
    if layout.leader.hardware == "310p" and schedule["maxBatchSize"] > 2000:
        findings.warning(
            "mindie.batch_size", "on 300I Duo the vendor allows a batch of 2000 at most", "lower max-batch-size"
        )
    for key in (key for key in ("prefillPolicyType", "decodePolicyType") if schedule[key]):
        findings.warning("mindie.undocumented", f"{key} is {schedule[key]}, and the vendor documents only 0", "use 0")
    if schedule.get("splitStartBatchSize", 0) > schedule["maxBatchSize"]:
        findings.warning(
            "mindie.batch_size", "split-start-batch-size is above max-batch-size, so nothing is split", "lower it"
        )


def _check_model_parallelism(model: Config, layout: Layout, findings: Findings) -> None:
    sizes = layout.sizes
    family = nested(model, "models", "deepseekv2")
    if family.get("ep_level") == 2 and sizes["moe_tp"] != 1:
        message = f"ep_level 2 needs moe_tp 1, not {sizes['moe_tp']}"
        findings.error("parallel.ep_level", message, f"use moe_tp 1 and moe_ep {layout.world}")
    options = nested(family, "parallel_options")
    o_proj, lm_head = (
        options[key] if values.is_int(options.get(key)) else 0 for key in ("o_proj_local_tp", "lm_head_local_tp")
    )
    if sizes["pp"] == 1 and o_proj > layout.per_node:
        message = f"o_proj_local_tp {o_proj} is more than one host's {layout.per_node} devices"
        findings.error("parallel.local_tp", message, f"use at most {layout.per_node}")
    if sizes["pp"] == 1 and lm_head > 1 and sizes["tp"] > 1:
        findings.error("parallel.local_tp", f"lm_head_local_tp needs tp 1, not {sizes['tp']}", "remove it, or use dp")
    if model["backendType"] == "atb" and sizes["cp"] > 1 and (sizes["cp"] != 2 or sizes["sp"] == 1):
        message = f"cp {sizes['cp']} with sp {sizes['sp']}: the vendor documents only cp 2 together with sp"
        findings.warning("parallel.cp", message, "use cp 2 and sp equal to tp")
