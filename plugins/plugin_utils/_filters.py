"""Implements the filter plugins on plain data. Each function raises ValueError with a message for the user."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..module_utils._facts import HostFacts
from ..module_utils._findings import Findings, describe_errors
from ..module_utils._npu.rank_table import check as check_table
from ._engines import engine_named
from ._inventory import values
from ._inventory.fields import read_fields
from ._inventory.hosts import NO_FACTS, resolve_host
from ._inventory.limits import MOST_NODES
from ._inventory.values import RawMapping, Variables
from ._planner import rank_tables
from ._planner.engine import Engine
from ._planner.layout import Slot
from ._planner.rank_tables import RankTable
from ._words import id_ranges


def rank_table(variables_by_host: Mapping[str, Variables], devices: Any) -> RankTable:
    """Builds the rank table of some hosts. A host's `ascend` entry holds its facts from npu_facts, if any."""
    findings = Findings()
    chosen = read_fields({"devices": devices}, {"devices": values.device_ids}, findings).get("devices")
    slots = []
    for name, variables in variables_by_host.items():
        seen: HostFacts | None = {**NO_FACTS, "npu": variables["ascend"]} if variables.get("ascend") else None
        host = resolve_host(name, variables, findings, seen)
        missing = set(chosen or ()) - set(host.devices)
        if missing:
            message = f"devices names {id_ranges(missing)}, but the host has {id_ranges(host.devices)}"
            findings.about(hosts=[name]).refuse("devices.missing", message, "choose devices that every host has")
        slots.append(Slot(host, chosen or host.devices))
    table = rank_tables.build(slots, findings)
    if table is None or findings.errors():
        raise ValueError(describe_errors(findings))
    return table


def rank_table_findings(table: Any) -> Sequence[Mapping[str, object]]:
    findings = Findings()
    check_table(table, findings)
    return [finding.as_data() for finding in findings]


def parallelism(sizes: Any, arguments: RawMapping) -> dict[str, int]:
    findings = Findings()
    parsers = {
        "engine": engine_named,
        "nodes": values.integer(1, MOST_NODES),
        "devices_per_node": values.integer(1, values.MOST_DEVICES),
    }
    given = read_fields(arguments, parsers, findings)
    if len(given) == len(parsers):
        engine: Engine = given["engine"]
        read = read_fields(sizes, engine.sizes, findings, "parallel")
        if not findings.errors():
            completed = engine.complete_sizes(read, given["nodes"], given["devices_per_node"], findings)
            if completed and not findings.errors():
                return completed
    raise ValueError(describe_errors(findings) or "engine, nodes and devices_per_node need values")
