"""Checks each side of a vLLM prefill/decode service, and the two against each other."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....module_utils._findings import Findings
from ..._inventory.service import Service
from ..._inventory.values import version_text
from ..._planner.layout import Layout, Split
from ..._planner.model import Model, divisors
from ..._words import listed
from . import connectors, model_rules
from .connectors import DATADIST, HYBRID, LAYERWISE, MOONCAKE, PULL, PUSH, Connector
from .model_rules import has_state_layers, with_overrides
from .options import as_mapping, drafts
from .settings import VllmSettings


def check_side(layout: Layout, service: Service, findings: Findings) -> None:
    connector, sizes, is_decode = connectors.of(service), layout.sizes, layout.role == "decode"
    has_pp = connector not in (LAYERWISE, DATADIST) and service.version >= (0, 12, 0)
    lacks_cp = connector in (HYBRID, DATADIST) or (connector is PULL and service.version < (0, 30, 0))
    unusable = {
        "pp": (is_decode or not has_pp) and connector not in (PULL, PUSH),
        "cp": lacks_cp or (connector is LAYERWISE and is_decode),
        "dcp": connector in (HYBRID, DATADIST),
    }
    for key in (key for key, is_unusable in unusable.items() if is_unusable and sizes[key] > 1):
        message = (
            f"{connector.name} of {version_text(service.version)} cannot work with {key} {sizes[key]} on {layout.role}"
        )
        findings.error("split.parallel", message, f"set {key} to 1")
    if connector is DATADIST and layout.rank_size > layout.per_node:
        message = f"{connector.name} needs each dp rank on one host, and a rank has {layout.rank_size} devices"
        findings.error("split.parallel", message, f"use tp {layout.per_node} or less")
    if (
        VllmSettings(layout, service).is_on("recompute_scheduler_enable")
        and not is_decode
        and service.version >= (0, 23, 0)
    ):
        findings.warning("split.advice", "recompute_scheduler_enable is meant for decode", "move it to decode.args")


def takes_plain_requests(layout: Layout, service: Service) -> bool:
    """Whether a prefill or decode replica can answer a request by itself, without the router.

    Decode may drop the weights that MLA needs for a prompt, and some prefill features make only one token.
    """
    if layout.role == "decode":
        return layout.model.is_dense and not layout.model.has_mla
    return layout.sizes["pp"] == 1 and not as_mapping(service.options, "additional-config").get("layer_sharding")


def check(split: Split, findings: Findings) -> None:
    prefill, decode = split.prefill[0], split.decode[0]
    used = split.values_of(lambda service: connectors.of(service).name)
    if len(used) > 1:
        findings.refuse("split.connector", f"the sides use {listed(used)}", "name one in connector, for both")
        return
    connector, model = connectors.of(prefill.leader_service), with_overrides(prefill.model, prefill.leader_service)
    _check_tp(prefill.sizes["tp"], decode.sizes["tp"], connector, model, findings)
    _check_context_parallelism(prefill.sizes, decode.sizes, connector, model, findings)
    _check_drafts(drafts(prefill.leader_service.options), drafts(decode.leader_service.options), model, findings)
    _check_caches(prefill.leader_service, decode.leader_service, model, findings)
    _check_narrow_cache(decode.leader_service, connector, model, findings)
    _check_engine_ids(split, findings)
    versions = sorted({service.version for service in split.member_services})
    if len(versions) > 1:
        message = (
            f"the sides run vLLM {listed(map(version_text, versions))}, whose connectors may not understand each other"
        )
        findings.warning("split.advice", message, "use one release")
    for name in sorted(prefill.leader_service.loras.keys() ^ decode.leader_service.loras.keys()):
        findings.error("lora.vllm", f"only one side has the adapter {name}", "give loras once, for both")


def _check_tp(prefill: int, decode: int, connector: Connector, model: Model, findings: Findings) -> None:
    if connector is HYBRID and has_state_layers(model) and prefill != decode:
        message = f"with this model {connector.name} needs one tp, and prefill has {prefill} and decode {decode}"
        findings.error("split.tp", message, "use the same tp on both sides")
    elif prefill % decode:
        is_certain = (model.heads and not model.has_mla) or (prefill < decode and connector in (MOONCAKE, HYBRID))
        message = f"prefill's tp {prefill} is {'below' if prefill < decode else 'no multiple of'} decode's tp {decode}"
        fix = f"use tp {listed(divisors(prefill), 'or')} on decode, and dp for the rest of its devices"
        (findings.error if is_certain else findings.warning)("split.tp", message, fix)


def _check_context_parallelism(
    prefill: Mapping[str, int], decode: Mapping[str, int], connector: Connector, model: Model, findings: Findings
) -> None:
    sent, received = (sizes["cp"] * sizes["dcp"] for sizes in (prefill, decode))
    if model.has_sparse_attention and (prefill["dcp"] > 1) != (decode["dcp"] > 1):
        message = f"with sparse attention, dcp {prefill['dcp']} on prefill and {decode['dcp']} on decode spoil answers"
        findings.error("split.parallel", message, "use dcp on both sides, or on neither")
    elif connector is MOONCAKE and sent % received:
        message = f"cp x dcp is {sent} on prefill, which is no multiple of decode's {received}"
        findings.error("split.parallel", message, f"make it {listed(divisors(sent), 'or')} on decode")


def _check_drafts(prefill: int, decode: int, model: Model, findings: Findings) -> None:
    message = f"num_speculative_tokens is {prefill} on prefill and {decode} on decode"
    if has_state_layers(model):
        if prefill != decode:
            findings.error("split.speculation", f"{message}, so their states differ", "use one number on both sides")
    elif (prefill or decode) and not 1 == prefill <= decode:
        findings.warning("split.speculation", message, "the vendor advises 1 on prefill, and 1 or more on decode")


def _check_caches(prefill: Service, decode: Service, model: Model, findings: Findings) -> None:
    long_names = {"half": "float16", "float": "float32"}
    sides = [
        {**side.options, "block-size": model_rules.block_size(model, side) or "auto"} for side in (prefill, decode)
    ]
    for flag in ("dtype", "kv-cache-dtype", "block-size"):
        ours, theirs = (long_names.get(str(side.get(flag)), side.get(flag, "auto")) for side in sides)
        if ours != theirs and "auto" not in (ours, theirs):
            is_certain = flag == "dtype" or (flag == "block-size" and ours % theirs and theirs % ours)
            message = f"--{flag} is {ours} on prefill and {theirs} on decode, so their KV caches differ"
            (findings.error if is_certain else findings.warning)("split.cache", message, "give it once, for both")


def _check_narrow_cache(decode: Service, connector: Connector, model: Model, findings: Findings) -> None:
    is_stated = decode.options.get("kv-cache-dtype") == "int8"
    if connector is MOONCAKE and not model.has_mla and (is_stated or re.search(r"(?i)a\d+[-_]?c8", decode.model)):
        message = f"without MLA, {connector.name} cannot fill an int8 (C8) KV cache"
        report = findings.error if is_stated and model.heads else findings.warning
        report("split.cache", message, f"use connector: {LAYERWISE.name}")


def _check_engine_ids(split: Split, findings: Findings) -> None:
    """Checks that no replicas share an engine_id. From 0.13 they are made unique, and LLMDataDist needs none."""
    leaders = (layout.leader_service for layout in split.replicas)
    ids = [
        str(config["engine_id"])
        for service in leaders
        if service.version < (0, 13, 0) and connectors.of(service) is not DATADIST
        if (config := as_mapping(service.options, connectors.FLAG)).get("engine_id") is not None
    ]
    for repeated in sorted({found for found in ids if ids.count(found) > 1}):
        findings.error("split.connector", f"several replicas have the engine_id {repeated}", "remove engine_id")
