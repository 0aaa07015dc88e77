"""Checks a vLLM member: it runs the tables of rules, and warns of settings that are ignored or likely to fail."""

from __future__ import annotations

from collections.abc import Sequence

from ....module_utils._findings import WARNING, Findings
from ..._inventory.engine import Assumed
from ..._inventory.service import Service
from ..._inventory.values import Version
from ..._planner.layout import Layout
from ..._planner.model import Model, divisors
from ..._words import listed
from .. import rule_table
from ..rule_table import Check
from . import chip_rules, clashes, connectors, model_rules, names, parallel_rules, release_notes, weights_rules
from .options import SIZE_FLAGS, TABLE, as_mapping, drafts, tokens
from .settings import VllmSettings

_DEFAULT_BUFFER_MB = 200
# The first release that ignores each, and what to do.
_OBSOLETE_VARIABLES = {
    "VLLM_USE_V1": ((0, 11, 1), "remove it"),
    "VLLM_ASCEND_ENABLE_CONTEXT_PARALLEL": ((0, 21, 0), "remove it: parallel.cp needs no switch"),
    "VLLM_ASCEND_BALANCE_SCHEDULING": ((0, 27, 0), "set additional-config's enable_balance_scheduling"),
    "VLLM_ASCEND_ENABLE_MLAPO": ((0, 27, 0), "set additional-config's enable_mlapo"),
    "DYNAMIC_EPLB": ((0, 35, 0), "use --enable-eplb"),
    "ASCEND_BUFFER_POOL": ((0, 23, 0), "set HCCL_INTRA_ROCE_ENABLE=1, or ASCEND_ENABLE_USE_FABRIC_MEM=1 on A3's HCCS"),
}


def check_sizes(sizes: dict[str, int], nodes: int, per_node: int, findings: Findings) -> None:
    tp, dcp = sizes["tp"], sizes["dcp"]
    if tp % dcp and sizes["cp"] == 1:
        findings.error("parallel.dcp", f"dcp {dcp} does not divide tp {tp}", f"use dcp {listed(divisors(tp), 'or')}")


def check_member(layout: Layout, service: Service, findings: Findings) -> None:
    model = model_rules.with_overrides(layout.model, service)
    for key in ("cp", "dcp"):
        if layout.sizes[key] > 1 and not TABLE.has(SIZE_FLAGS[key], service.version):
            first = TABLE.release(TABLE.versions_with(SIZE_FLAGS[key])[0])
            findings.error("args.version", f"parallel.{key} needs {first}", "use a newer image")
    # A value that the release lacks is the first thing that the engine would refuse.
    names.check(model, service, findings)
    model_rules.check(layout, model, service, findings)
    from_source = (*parallel_rules.RULES, *clashes.RULES)
    _apply(from_source, _releases_in_tables(service.version), layout, service, findings)
    on_chip = chip_rules.BY_HARDWARE.get(layout.leader.hardware, ())
    stated = (*on_chip, *weights_rules.RULES, *release_notes.RULES)
    _apply(stated, _possible_releases(service.version), layout, service, findings)
    _check_pipeline(layout, model, service, findings)
    _check_advice(layout, model, service, findings)


def _possible_releases(version: Version) -> list[Version]:
    """Returns the stated release, or else the oldest and the newest that the image may hold."""
    candidates = TABLE.candidates(version)
    return [candidates[0], candidates[-1]] if isinstance(version, Assumed) else [version]


def _releases_in_tables(version: Version) -> list[Version]:
    """Like `_possible_releases`, but a release whose source was not read gives way to its neighbours."""
    candidates = TABLE.candidates(version)
    is_read = version < candidates[0] or any(version[:2] == known[:2] for known in candidates)
    return _possible_releases(version) if is_read else [candidates[0], candidates[-1]]


def _apply(
    checks: Sequence[Check[VllmSettings]], releases: list[Version], layout: Layout, service: Service, findings: Findings
) -> None:
    by_release = {release: rule_table.faults_of(VllmSettings(layout, service, release), checks) for release in releases}
    faults = rule_table.agreed(by_release)
    if "config" in service.options:  # That file may have the missing options.
        faults = (fault._replace(level=WARNING) for fault in faults)
    rule_table.report(faults, findings)


def _check_pipeline(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    pp, partition = layout.sizes["pp"], service.env.get("VLLM_PP_LAYER_PARTITION")
    if partition:
        layers = [int(part) if part.strip().isdecimal() else -1 for part in partition[:999].split(",")]
        if len(layers) != pp or min(layers) < 0 or sum(layers) != (model.layers or sum(layers)):
            fix = f"give {pp} numbers that add up to the {model.layers or 'number of'} layers"
            findings.error("parallel.pp", f"VLLM_PP_LAYER_PARTITION is {partition}", fix)


def _check_advice(layout: Layout, model: Model, service: Service, findings: Findings) -> None:
    """Warns of settings that vllm-ascend accepts, but ignores or is likely to fail on."""
    for name in service.env:
        gone_by, fix = _OBSOLETE_VARIABLES.get(name, (None, ""))
        if gone_by and TABLE.candidates(service.version)[0] >= gone_by:
            findings.warning("vllm.obsolete_setting", f"vllm-ascend no longer reads {name}", fix)
        elif name.startswith("VLLM_ASCEND_") and not gone_by:
            names.check_variable(name, service.version, findings)
    first_safe = 20000 + 1000 * len(layout.leader.devices)
    transfer = connectors.own_entry(as_mapping(service.options, connectors.FLAG))
    kv_port = tokens(transfer.get("kv_port")) or 0
    if 20000 <= kv_port < first_safe and transfer.get("kv_connector") != connectors.DATADIST.name:
        message = f"kv_port {kv_port} lies where Mooncake picks ports at random"
        findings.warning("vllm.kv_port", message, f"use {first_safe} or above")
    buffer, needed = tokens(service.env.get("HCCL_BUFFSIZE")) or _DEFAULT_BUFFER_MB, _buffer_mb(layout, model, service)
    if buffer < needed:
        message = f"expert parallelism is likely to need more than HCCL's buffer of {buffer} MB"
        findings.warning("vllm.hccl_buffer", message, f"set env.HCCL_BUFFSIZE to {needed} or more")


def _buffer_mb(layout: Layout, model: Model, service: Service) -> int:
    """Estimates HCCL's buffer: twice the room to send every expert a 16-bit vector of each token of a batch."""
    if not layout.sizes["ep"] or layout.world == 1:
        return 0
    requests = tokens(service.options.get("max-num-seqs")) or 256
    batch = -(-requests * (1 + drafts(service.options)) // layout.sizes["tp"])
    return max(4 * batch * (model.experts or 0) * (model.size("hidden_size") or 0) >> 20, _DEFAULT_BUFFER_MB)
